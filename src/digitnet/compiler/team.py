"""How the threads of one kernel share its tasks, phase by phase.

Each thread takes its own tasks first, so their data stay in its cache, and then any that are left.
So a thread that the system has set aside holds up nobody, and any number of threads gives one result.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from digitnet.compiler.language import I8, I32, I64, Emitter, inline, kernel, primitive
from digitnet.compiler.memory import locate
from digitnet.compiler.records import Longs2
from digitnet.compiler.target import IS_ARM, IS_X86

Counters = Longs2  # a cache line to a row: finished tasks, and then the last phase to take each task
_SPINS = 200
_PATIENCE = 5  # brief waits, before the core is offered to another process


def _counter(emit: Emitter, counters: Any, row: Any) -> Any:
    return emit.builder.bitcast(locate(emit, 0, counters, [emit.integer(row, 1), I64(0)]), I64.as_pointer())


@primitive(types.int64)
def _peek(emit: Emitter, counters: Any, row: Any) -> Any:
    return emit.builder.load_atomic(_counter(emit, counters, row), "acquire", 8)


@primitive(types.int64)
def _raise_to(emit: Emitter, counters: Any, row: Any, value: Any) -> Any:
    return emit.builder.atomic_rmw("max", _counter(emit, counters, row), value, "acq_rel")


@primitive(types.int64)
def _add(emit: Emitter, counters: Any, row: Any, value: Any) -> Any:
    return emit.builder.atomic_rmw("add", _counter(emit, counters, row), emit.integer(value, 2), "acq_rel")


@primitive(types.none)
def _pause(emit: Emitter) -> None:
    if IS_X86:
        emit.call("llvm.x86.sse2.pause", ir.VoidType())
    elif IS_ARM:  # `yield` does nothing on most cores, while `isb` waits about as long as x86's pause
        emit.call("llvm.aarch64.isb", ir.VoidType(), I32(15))


@primitive(types.none)
def _give_way(emit: Emitter) -> None:
    emit.call("digitnet_give_way", I32)


@inline
def own_tasks(tasks: int, thread: int, threads: int) -> tuple[int, int]:
    """The first of a thread's own tasks, and their number."""
    first = tasks * thread // threads
    return first, tasks * (thread + 1) // threads - first


@inline
def claim(counters: Counters, task: int, goal: int) -> bool:
    """Take a task of the phase that ends when `goal` tasks are finished, unless another thread has."""
    return bool(_peek(counters, 1 + task) < goal and _raise_to(counters, 1 + task, goal) < goal)


@inline
def report(counters: Counters, finished: int) -> None:
    if finished:
        _add(counters, 0, finished)


@kernel
def wait_briefly(counters: Counters, goal: int) -> bool:
    """Whether the phase ends within a few microseconds."""
    for _ in range(_SPINS):
        if _peek(counters, 0) >= goal:
            return True
        _pause()
    return False


@inline
def wait(counters: Counters, goal: int) -> None:
    spells = 0
    while not wait_briefly(counters, goal):
        spells += 1
        if spells > _PATIENCE:
            _give_way()


@primitive(types.int32)
def swap_float_mode(emit: Emitter, mode: Any) -> Any:
    """Set x86's floating-point mode and return the old one. Other processors need no such thing."""
    if not IS_X86:
        return I32(0)
    builder, slot = emit.builder, cgutils.alloca_once(emit.builder, I32)
    emit.call("llvm.x86.sse.stmxcsr", ir.VoidType(), builder.bitcast(slot, I8.as_pointer()))
    old = builder.load(slot)
    builder.store(builder.trunc(emit.integer(mode, 0), I32), slot)
    emit.call("llvm.x86.sse.ldmxcsr", ir.VoidType(), builder.bitcast(slot, I8.as_pointer()))
    return old


FLUSH_DENORMALS = 0x9FC0  # decayed moments and vanished gradients would slow a step many times over
