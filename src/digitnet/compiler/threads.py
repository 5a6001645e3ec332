"""Running one call on several threads. They live for the call alone, so a fork is always safe."""

import contextlib
import ctypes
import functools
import math
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

_MOST_THREADS = 16
_CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")
_STARTING_OPERATIONS = 5_000_000  # take as long as starting a thread
_current_core = ctypes.PyDLL(None).sched_getcpu if sys.platform == "linux" else lambda: 0


def take_spare(spares: list[T], build: Callable[[], T]) -> T:
    """Working memory, to append again after use. No two threads get the same, and none waits."""
    try:
        return spares.pop()
    except IndexError:
        return build()


def available_threads() -> int:
    """This process's cores, or fewer if the usual variables say so, as joblib's workers' do."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    asked = os.environ.get("NUMBA_NUM_THREADS") or os.environ.get("OMP_NUM_THREADS") or ""
    return max(1, int(asked)) if asked.isdecimal() else min(cores, _most_threads(_CPU_QUOTA))


@functools.cache
def _most_threads(quota_file: Path) -> int:
    """A container may see all of its host's cores, but have the time of a few. Waiting would use that up."""
    try:
        quota, period = map(int, quota_file.read_text("ascii").split())
    except (OSError, ValueError):  # there is no such file, or it says "max"
        return _MOST_THREADS
    return min(math.ceil(quota / period), _MOST_THREADS)


def threads_for(operations: int) -> int:
    """Threads start one after another, so operations / threads + threads × start is least at this root."""
    worthwhile = math.isqrt(max(operations, 0) // _STARTING_OPERATIONS)
    return min(worthwhile, available_threads()) if worthwhile > 1 else 1


def in_pieces(count: int, largest: int, threads: int, work: Callable[[slice], None]) -> None:
    """Call `work` on each piece of range(count). Threads take them in turn, and never wait for each other."""
    pieces = threads * math.ceil(count / (threads * largest)) if count else 1  # as many for each thread
    size = math.ceil(count / pieces) or 1
    starts = iter(range(0, count, size))

    def take_pieces(thread: int) -> None:
        for start in starts:
            work(slice(start, start + size))

    on_threads(threads, take_pieces)


def on_threads(count: int, work: Callable[[int], object]) -> None:
    """Call work(0) here and work(1), ... beside it, and wait for all."""
    errors: list[BaseException] = []
    core = _current_core()

    def guarded(thread: int) -> None:
        try:
            if thread:
                _leave(core)
            work(thread)
        except BaseException as error:
            errors.append(error)

    others = [threading.Thread(target=guarded, args=(thread,)) for thread in range(1, count)]
    for other in others:
        other.start()
    guarded(0)
    for other in others:
        other.join()
    if errors:
        raise errors[0]


def _leave(core: int) -> None:
    """Linux often starts a thread on its parent's core, and takes 10 ms or more to move it to an idle one."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):  # there is no other core
            cores = os.sched_getaffinity(0)
            os.sched_setaffinity(0, cores - {core})
            os.sched_setaffinity(0, cores)
