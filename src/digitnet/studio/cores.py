"""Reading several pages at once. Much of reading is Python, which threads cannot share."""

import contextlib
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor
from multiprocessing import Pipe
from typing import TypeVar

from digitnet.compiler.threads import available_threads
from digitnet.reading.workers import start_worker

Job = TypeVar("Job")
Result = TypeVar("Result")

_IDLE_SECONDS = 60  # after which a process gives its memory back


class Cores:
    """For `count` threads. A lone job runs in this process, and so waits for no other to start."""

    def __init__(self) -> None:
        self.count, self._running, self._lock = available_threads(), 0, threading.Lock()
        self._pool: Executor | None = None
        self._lifeline = Pipe(duplex=False)

    def run(self, work: Callable[[Job], Result], job: Job) -> Result:
        with self._lock:
            pool = self._started_pool() if self._running else None
            self._running += 1
        try:
            if pool:
                with contextlib.suppress(BrokenExecutor):  # a process was killed, but no page is lost
                    return pool.submit(work, job).result()
            return work(job)
        finally:
            with self._lock:
                self._running -= 1

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown()

    def _started_pool(self) -> Executor:
        """Loky neither forks, which the server's threads forbid, nor runs the caller's script again."""
        from joblib.externals.loky import ProcessPoolExecutor

        if self._pool is None:
            self._pool = ProcessPoolExecutor(
                self.count, timeout=_IDLE_SECONDS, initializer=start_worker, initargs=self._lifeline
            )
        return self._pool
