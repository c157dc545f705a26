"""Calls functions on a Dask cluster's workers.

Every value there is the result of a task, and none is scattered. So when a worker is lost, Dask can make again
whatever it held, from the files.
"""

import asyncio
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from typing import Any
from uuid import uuid4
from weakref import WeakKeyDictionary

import dask
import distributed
import numba
from dask.sizeof import sizeof

from proxymine.data.frames import ModelInput
from proxymine.data.table import Column, Table
from proxymine.errors import InputError
from proxymine.plumbing.version import VERSION, same_code
from proxymine.rules.bins import BinnedColumn
from proxymine.rules.counter import BitsetCounter
from proxymine.rules.groups import Characteristic

CONNECT_SECONDS = 10
EMPTY_SECONDS = 60
"""How long a run waits for a cluster that has no workers."""
_LARGE_GRAPH = "distributed.admin.large-graph-warning-threshold"


class Workers:
    def __init__(self, client: distributed.Client, *, own: bool) -> None:
        self.client, self._own = client, own
        self._locations: WeakKeyDictionary[distributed.Future, str] = WeakKeyDictionary()
        self.addresses: list[str] = []

    def register(self) -> None:
        """Wait for workers, check their version, and record those among whom the work will be divided."""
        try:
            self.client.wait_for_workers(1, timeout=EMPTY_SECONDS)
        except TimeoutError:
            raise _empty() from None
        remedy = f"Install proxymine {VERSION} for the scheduler and every worker."
        try:
            versions = self.client.run(_version) | {"The scheduler": self.client.run_on_scheduler(_version)}
        except Exception as error:
            raise InputError(f"The cluster cannot run proxymine ({str(error)[:200]}). {remedy}") from error
        for place, version in versions.items():
            if not same_code(version, VERSION):
                raise InputError(f"{place} has proxymine {version}. {remedy}")
        self.addresses = sorted(versions.keys() - {"The scheduler"})

    def submit(self, place: int | None, function: Callable[..., Any], /, *held: Any, **plain: Any) -> Any:
        """Run a task on worker ``place`` or, for None, beside its first argument. If that worker is gone, on any."""
        if place is None:
            location = self._locations[held[0][0] if isinstance(held[0], list) else held[0]]
        else:
            location = self.addresses[place % len(self.addresses)]
        key = f"proxymine_{getattr(function, '__name__', 'part').strip('_<>')}-{uuid4().hex}"
        # Bound to the function, so that Dask does not search the plain arguments for tasks.
        call = partial(_call, partial(function, **plain))
        # A model, or a batch of rows for it, is meant to be as large as it is.
        with _reporting_failures(self.client), dask.config.set({_LARGE_GRAPH: "1TB"}):
            future = self.client.submit(call, *held, key=key, workers=[location], allow_other_workers=True)
        self._locations[future] = location
        return future

    def get(self, held: Any) -> Any:
        if isinstance(held, list) and not held:
            return []
        with _reporting_failures(self.client):
            for future in held if isinstance(held, list) else [held]:
                self._wait(future)
            return self.client.gather(held)

    def ask_holders(self, function: Callable[..., Any], arguments: Sequence[Sequence[Any]]) -> dict[int, Any]:
        """The answers, by position, for those lists of arguments that some worker has ready.

        A task waits in several of Dask's queues, which costs more than most counts. This goes straight to the workers.
        """
        keys = [[future.key for future in held] for held in arguments]
        with _reporting_failures(self.client):
            replies = self.client.run(_answer_held, function, keys, on_error="ignore")
        return {place: answer for reply in replies.values() for place, answer in reply.items()}

    def close(self) -> None:
        if self._own:
            self.client.close()

    def _wait(self, future: distributed.Future) -> None:
        """Wait for a task to end, but stop if the cluster stays without workers."""
        empty = False
        while not future.done():
            try:
                future.exception(timeout=EMPTY_SECONDS / 2)
            except TimeoutError:
                was_empty, empty = empty, not self.client.nthreads()
                if was_empty and empty:
                    raise _empty() from None


def connect(address: str | None) -> Workers | None:
    """Connect to the scheduler at an address. With none, use the user's open client, or return None."""
    try:
        client = distributed.default_client()
    except ValueError:
        client = None
    if address is None and client is None:
        return None
    own = client is None or address not in (None, client.scheduler.address)
    workers = Workers(_client(str(address)) if own else client, own=own)
    try:
        workers.register()
    except BaseException:
        workers.close()
        raise
    return workers


def _client(address: str) -> distributed.Client:
    remedy = "Give the address that the scheduler prints when it starts, such as tcp://HOST:8786."
    if not address.strip():  # Dask would start a cluster of its own, or take one from its configuration
        raise InputError.of("{scheduler} is empty. {}", remedy)
    try:
        return distributed.Client(address, set_as_default=False, timeout=CONNECT_SECONDS)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address!r} ({str(error)[:200]}). {remedy}") from error


def _empty() -> InputError:
    return InputError(f"The cluster has had no workers for {EMPTY_SECONDS} seconds. Start some, and run again.")


@contextmanager
def _reporting_failures(client: distributed.Client) -> Iterator[None]:
    try:
        yield
    except distributed.KilledWorker as error:
        raise InputError(
            "Several workers died on the same step, most likely for lack of memory. Give each worker more, and see "
            "their logs."
        ) from error
    except (CancelledError, distributed.client.ClosedClientError, OSError) as error:
        lost = any(isinstance(cause, distributed.comm.CommClosedError) for cause in (error, error.__cause__))
        if isinstance(error, OSError) and client.status == "running" and not lost:
            raise  # a task's own, as when a Dask DataFrame cannot open its files
        raise InputError("The Dask scheduler was lost or restarted. Check the cluster, and run again.") from error


def _version() -> str:
    return VERSION


def _call(function: Callable[..., Any], *held: Any, worker: distributed.Worker | None = None) -> Any:
    # Several workers may share a machine, so each keeps to its own threads.
    most = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    numba.set_num_threads(min((worker or distributed.get_worker()).state.nthreads, most))
    return function(*held)


async def _answer_held(function: Callable[..., Any], keys: list[list[str]], dask_worker: Any) -> dict[int, Any]:
    data, answers = dask_worker.data, {}
    for place, own in enumerate(keys):
        if all(key in data for key in own):
            answers[place] = await asyncio.to_thread(_call, function, *(data[key] for key in own), worker=dask_worker)
    return answers


def _bytes_in(value: Any) -> int:
    """Add up the sizes of a value's fields. Dask moves and spills by size, and would take it for a few bytes."""
    names = [item.name for item in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else vars(value)
    return sum(sizeof(vars(value).get(name)) for name in names)


sizeof.register((Column, ModelInput, Table, BinnedColumn, Characteristic, BitsetCounter), _bytes_in)
