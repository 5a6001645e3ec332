"""Work through many pages on every core, and give the results in order."""

from __future__ import annotations

import contextlib
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, TypeVar

import cv2

from digitnet.compiler.threads import available_threads
from digitnet.errors import DigitnetError
from digitnet.language import msg

if TYPE_CHECKING:
    from concurrent.futures import Future
    from multiprocessing.connection import Connection

Job = TypeVar("Job")
Result = TypeVar("Result")

_JOBS_AHEAD = 8  # for each worker: enough that one slow page leaves none idle, and it bounds memory


def map_on_cores(work: Callable[[Job], Result], jobs: Sequence[Job]) -> Iterator[Result]:
    """As `map`. Much of reading is Python, which threads cannot share, so the workers are processes."""
    yield from map(work, jobs[:1])  # here, so that the kernels are compiled only once
    workers = min(available_threads(), len(jobs) - 1)
    if workers < 2:
        yield from map(work, jobs[1:])
        return
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
    from multiprocessing import Pipe

    lifeline = Pipe(duplex=False)
    pool = ProcessPoolExecutor(workers, initializer=start_worker, initargs=lifeline)
    waiting: deque[Future[Result]] = deque()
    try:
        for job in jobs[1:]:
            waiting.append(pool.submit(work, job))
            if len(waiting) > _JOBS_AHEAD * workers:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    except BrokenProcessPool as error:
        raise DigitnetError(
            msg(
                "A reading process stopped, perhaps because the memory was full. "
                "Set OMP_NUM_THREADS=1 to use only one process."
            )
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)


def start_worker(listening: Connection, held: Connection) -> None:
    """It is given both ends of a pipe. Only the parent keeps `held` open, so its death closes the pipe."""

    def end_with_parent() -> None:
        with contextlib.suppress(EOFError):
            listening.recv()
        os._exit(1)

    held.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent
    os.environ["NUMBA_NUM_THREADS"] = "1"
    cv2.setNumThreads(0)
    threading.Thread(target=end_with_parent, daemon=True).start()
