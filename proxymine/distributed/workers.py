"""Calls functions, and the model, on a Dask cluster's workers.

Every value there is the result of a task, and none is scattered. So when a worker is lost, Dask can make again
whatever it held, from the files. One worker directs the use test, and hands the model's batches to all the workers.
They are the very batches of a run in one process, so the answers are the same.
"""

import dataclasses
import pickle
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from itertools import chain, islice
from typing import Any
from uuid import uuid4
from weakref import WeakKeyDictionary

import cloudpickle
import dask
import distributed
import numba
import pandas as pd
from dask.sizeof import sizeof

from proxymine.data.frames import ModelInput, Rows, side_by_side
from proxymine.data.store import Handle, T
from proxymine.data.table import Column, Table
from proxymine.errors import InputError, ModelError
from proxymine.models.endpoint import EndpointScorer
from proxymine.models.load import MODULE_PREFIX
from proxymine.models.results import ModelSummary
from proxymine.models.scorer import Scorer, batching
from proxymine.plumbing.progress import SILENT
from proxymine.plumbing.version import VERSION, same_code
from proxymine.rules.bins import BinnedColumn
from proxymine.rules.counter import BitsetCounter
from proxymine.rules.groups import Characteristic

CONNECT_SECONDS = 10
EMPTY_SECONDS = 60
"""How long a run waits for a cluster that has no workers."""
_LARGE_GRAPH = "distributed.admin.large-graph-warning-threshold"


class Workers:
    def __init__(self, client: distributed.Client, *, own: bool = False) -> None:
        """Work is divided among the workers that are there now. An ``own`` client is closed with this."""
        self.client, self._own, self.addresses = client, own, sorted(client.nthreads())
        self._locations: WeakKeyDictionary[distributed.Future, str] = WeakKeyDictionary()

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
        """The result of a task, or of each in a list. It stops if the cluster stays without workers."""
        with _reporting_failures(self.client):
            for future in held if isinstance(held, list) else [held]:
                while not future.done():
                    try:
                        future.exception(timeout=EMPTY_SECONDS)
                    except TimeoutError:
                        _wait_for_workers(self.client)
            return self.client.gather(held)

    def send(self, value: Any) -> Any:
        """Put a value on the cluster once, for many tasks to use."""
        return self.submit(0, identity, value=value)

    def close(self) -> None:
        if self._own:
            self.client.close()


def connect(address: str | None) -> Workers | None:
    """Connect to the scheduler at an address. With none, use the user's open client, or return None."""
    try:
        client = distributed.default_client()
    except ValueError:
        client = None
    if address is None and client is None:
        return None
    if own := client is None or address not in (None, client.scheduler.address):
        remedy = "Give the address that the scheduler prints when it starts, such as tcp://HOST:8786."
        if not str(address).strip():  # Dask would start a cluster of its own, or take one from its configuration
            raise InputError.of("{scheduler} is empty. {}", remedy)
        try:
            client = distributed.Client(address, set_as_default=False, timeout=CONNECT_SECONDS)
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"Cannot reach a Dask scheduler at {address!r} ({str(error)[:200]}). {remedy}") from error
    with ExitStack() as on_failure:
        if own:
            on_failure.callback(client.close)
        _wait_for_workers(client)
        _check_versions(client)
        on_failure.pop_all()
    return Workers(client, own=own)


def _wait_for_workers(client: distributed.Client) -> None:
    try:
        client.wait_for_workers(1, timeout=EMPTY_SECONDS)
    except TimeoutError:
        cause = f"The cluster has had no workers for {EMPTY_SECONDS} seconds."
        raise InputError(cause, "Start some, and run again.") from None


def _check_versions(client: distributed.Client) -> None:
    remedy = f"Install proxymine {VERSION} for the scheduler and every worker."
    try:
        versions = client.run(_version) | {"The scheduler": client.run_on_scheduler(_version)}
    except Exception as error:
        raise InputError(f"The cluster cannot run proxymine ({str(error)[:200]}). {remedy}") from error
    for place, version in versions.items():
        if not same_code(version, VERSION):
            raise InputError(f"{place} has proxymine {version}. {remedy}")


@contextmanager
def _reporting_failures(client: distributed.Client) -> Iterator[None]:
    try:
        yield
    except distributed.KilledWorker as error:
        cause = "Several workers died on the same step, most likely for lack of memory."
        raise InputError(cause, "Give each worker more, and see their logs.") from error
    except (CancelledError, distributed.client.ClosedClientError, OSError) as error:
        lost = any(isinstance(cause, distributed.comm.CommClosedError) for cause in (error, error.__cause__))
        if isinstance(error, OSError) and client.status == "running" and not lost:
            raise  # a task's own, as when a Dask DataFrame cannot open its files
        raise InputError("The Dask scheduler was lost or restarted. Check the cluster, and run again.") from error


def _version() -> str:
    return VERSION


def _call(function: Callable[..., Any], *held: Any) -> Any:
    # Several workers may share a machine, so each keeps to its own threads.
    most = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    numba.set_num_threads(min(distributed.get_worker().state.nthreads, most))
    return function(*held)


def _bytes_in(value: Any) -> int:
    """Add up the sizes of a value's fields. Dask moves and spills by size, and would take it for a few bytes."""
    names = [item.name for item in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else vars(value)
    return sum(sizeof(vars(value).get(name)) for name in names)


sizeof.register((Column, ModelInput, Table, BinnedColumn, Characteristic, BitsetCounter), _bytes_in)


def why_it_stays(scorer: Scorer, workers: Workers) -> str | None:
    """Why the model cannot be run by the workers, if so."""
    if isinstance(scorer, EndpointScorer):
        return "an endpoint is called from here alone, which keeps its token and its query budget in one place"
    try:
        packed = workers.send(pack(scorer))
        workers.get([workers.submit(place, _unpacked, packed) for place in range(len(workers.addresses))])
    except Exception as error:
        return f"the model cannot be sent to the workers ({type(error).__name__}: {str(error)[:200]})"
    return None


def take_rows(workers: Workers, labels: pd.Index, inputs: Sequence[Any], rows: Rows) -> pd.DataFrame:
    """Some rows as a model receives them, from each column's ``ModelInput`` on the workers."""
    wanted = workers.send(rows)  # not with each task: the scheduler keeps its last thousand small messages
    columns = [workers.submit(place, ModelInput.take, column, wanted) for place, column in enumerate(inputs)]
    return side_by_side(labels, workers.get(columns))


def scoring_on(workers: Workers) -> AbstractContextManager[None]:
    return batching(mapper=partial(_map_batches, workers))


def run_use_test(
    packed: bytes, *values: Any, work: Callable[..., T], labels: pd.Index, keys: Sequence[str]
) -> tuple[T | ModelError, ModelSummary]:
    """On a worker, unpickle the scorer and do the work. Returns its result or its error, and the model's summary.

    The model's inputs come as the ``keys`` of their tasks, or Dask would bring them all here.
    """
    scorer = pickle.loads(packed)
    with distributed.worker_client() as client:  # gives up this task's thread, so that its worker can score too
        workers = Workers(client)
        take = partial(take_rows, workers, labels, [distributed.Future(key, client) for key in keys])
        try:
            with scoring_on(workers):
                return work(take, scorer, *values, progress=SILENT), scorer.summary
        except ModelError as error:
            return ModelError(error), scorer.summary


def _map_batches(
    workers: Workers, function: Callable[[pd.DataFrame], Any], frames: Iterable[pd.DataFrame]
) -> Iterator[Any]:
    """Like ``map``, with a few batches under way for each worker."""
    frames = iter(frames)
    first = list(islice(frames, 2))
    if len(first) < 2:
        yield from map(function, first)
        return
    packed, waiting = workers.send(pack(function)), deque[Handle]()
    for place, frame in enumerate(chain(first, frames)):
        waiting.append(workers.submit(place, _score, packed, frame=frame))
        if len(waiting) >= 2 * len(workers.addresses):
            yield workers.get(waiting.popleft())
    while waiting:
        yield workers.get(waiting.popleft())


def pack(model: Any) -> bytes:
    """Pickle a model with its own file, so that the workers run the code whose hash is recorded."""
    modules = [module for name, module in list(sys.modules.items()) if name.startswith(MODULE_PREFIX)]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(model))
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def identity(value: T) -> T:
    return value


def _unpacked(packed: bytes) -> None:
    pickle.loads(packed)


def _score(packed: bytes, frame: pd.DataFrame) -> Any:
    return pickle.loads(packed)(frame)  # a copy for each batch, since a model need not be safe for threads
