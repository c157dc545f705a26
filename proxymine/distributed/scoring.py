"""The use test on a cluster.

One worker directs the test. It holds the working sample, fetches the other rows a batch at a time, and hands the
model's batches to all the workers. They are the very batches of a run in one process, so the answers are the same.
"""

import pickle
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial
from itertools import chain, islice
from typing import Any

import cloudpickle
import distributed
import pandas as pd

from proxymine.data.frames import ModelInput, Rows, side_by_side
from proxymine.data.store import Handle, T
from proxymine.distributed.workers import Workers
from proxymine.errors import ModelError
from proxymine.models.endpoint import EndpointScorer
from proxymine.models.results import ModelSummary
from proxymine.models.scorer import Scorer, batching
from proxymine.models.source import MODULE_PREFIX
from proxymine.plumbing.progress import SILENT


def why_it_stays(scorer: Scorer, workers: Workers) -> str | None:
    """Why the model cannot be run by the workers, if so."""
    if isinstance(scorer, EndpointScorer):
        return "an endpoint is called from here alone, which keeps its token and its query budget in one place"
    try:
        packed = workers.submit(0, identity, value=_pack(scorer))
        workers.get([workers.submit(place, _loads, packed) for place in range(len(workers.addresses))])
    except Exception as error:
        return f"the model cannot be sent to the workers ({type(error).__name__}: {str(error)[:200]})"
    return None


def take_rows(workers: Workers, labels: pd.Index, inputs: Sequence[Any], rows: Rows) -> pd.DataFrame:
    # Sent once, not with each column's task: the scheduler keeps its last thousand small messages to every worker.
    wanted = workers.submit(0, identity, value=rows)
    columns = [workers.submit(place, ModelInput.take, column, wanted) for place, column in enumerate(inputs)]
    return side_by_side(labels, workers.get(columns))


def run_beside(
    workers: Workers, function: Callable[..., T], scorer: Scorer, labels: pd.Index, inputs: Sequence[Any], *handles: Any
) -> T:
    """Call the function on a worker. The inputs go by name, or Dask would bring them all there."""
    packed, keys = workers.submit(0, identity, value=_pack(scorer)), [future.key for future in inputs]
    running = workers.submit(0, _run_use_test, packed, *handles, work=function, labels=labels, keys=keys)
    outcome, scorer.summary = workers.get(running)
    if isinstance(outcome, ModelError):
        raise outcome
    return outcome


def scoring_on(workers: Workers) -> AbstractContextManager[None]:
    return batching(mapper=partial(_map_batches, workers))


def _run_use_test(
    packed: bytes, *values: Any, work: Callable[..., T], labels: pd.Index, keys: Sequence[str]
) -> tuple[T | ModelError, ModelSummary]:
    """On a worker, unpickle the scorer and do the work. Returns its result or its error, and the model's summary."""
    scorer = pickle.loads(packed)
    with distributed.worker_client() as client:  # gives up this task's thread, so that its worker can score too
        workers = Workers(client, own=False)
        workers.addresses = sorted(client.nthreads())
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
    packed, waiting = workers.submit(0, identity, value=_pack(function)), deque[Handle]()
    for place, frame in enumerate(chain(first, frames)):
        waiting.append(workers.submit(place, _score, packed, frame=frame))
        if len(waiting) >= 2 * len(workers.addresses):
            yield workers.get(waiting.popleft())
    while waiting:
        yield workers.get(waiting.popleft())


def _pack(model: Any) -> bytes:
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


def _loads(packed: bytes) -> None:
    pickle.loads(packed)


def _score(packed: bytes, frame: pd.DataFrame) -> Any:
    return pickle.loads(packed)(frame)  # a copy for each batch, since a model need not be safe for threads
