"""Running tasks on a Dask cluster, with a plain message for each way in which that fails."""

import logging
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from queue import Empty, SimpleQueue
from typing import Any

from geoknn.errors import GeoKNNError, import_extra

CONNECT_SECONDS = 10  # a scheduler that is running answers in far less
WORKER_SECONDS = 30  # long enough for Dask to replace a worker that has died
_ANSWER_SECONDS = 30  # a scheduler is deaf while it imports what a task needs


def check_scheduler(address: str) -> None:
    """Refuse, before the fit, an address at which no scheduler answers."""
    with _client(address):
        pass


def map_on_cluster[Result](
    address: str, function: Callable[..., Result], shared: Any, arguments: Iterable[tuple[Any, ...]]
) -> Generator[Result]:
    """Each ``function(shared, *arguments)``, as it finishes. A worker gets `shared` once."""
    with _client(address) as client:
        # A task and not scattered data, so that the scheduler can send it again if workers die.
        shared = client.submit(next, iter([shared]), pure=False)
        tasks = [client.submit(function, shared, *each, pure=False) for each in arguments]
        finished: SimpleQueue[Any] = SimpleQueue()
        for task in tasks:
            task.add_done_callback(finished.put)
        for _ in tasks:
            yield _next_finished(client, finished).result()


def _next_finished(client: Any, finished: SimpleQueue[Any]) -> Any:
    """Wait for a task, for as long as there is a worker that could be running it."""
    deadline = time.monotonic() + WORKER_SECONDS
    while time.monotonic() < deadline:
        try:
            return finished.get(timeout=1)
        except Empty:
            if client.status != "running":
                raise CancelledError from None
            if client.nthreads(callback_timeout=_ANSWER_SECONDS):
                deadline = time.monotonic() + WORKER_SECONDS
    raise GeoKNNError(f"The cluster has had no worker for {WORKER_SECONDS} seconds. Start one.")


@contextmanager
def _client(address: str) -> Iterator[Any]:
    distributed = import_extra("distributed", "dask")
    # Dask logs a traceback for each call that a lost connection breaks.
    logging.disable(logging.CRITICAL)
    try:
        try:
            client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise GeoKNNError(f"No Dask scheduler answers at {address}. Start one.") from error
        with client:
            yield client
    except distributed.KilledWorker as error:
        raise GeoKNNError("Workers keep dying on one file. Give them more memory.") from error
    except (CancelledError, OSError) as error:
        raise GeoKNNError(
            f"The Dask scheduler at {address} was lost. Any earlier output is unchanged."
        ) from error
    finally:
        logging.disable(logging.NOTSET)
