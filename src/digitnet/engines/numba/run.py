"""The kernel's entry: each step is a series of phases, whose tasks the threads divide."""

from digitnet.compiler.language import kernel
from digitnet.compiler.team import (
    FLUSH_DENORMALS,
    claim,
    own_tasks,
    report,
    swap_float_mode,
    wait,
    wait_briefly,
)
from digitnet.engines.numba.batch import load_batch
from digitnet.engines.numba.layer import backward, forward
from digitnet.engines.numba.layout import FORWARD, LOAD, OUTPUT, TASK_ROWS, KernelJob
from digitnet.engines.numba.loss import output


@kernel
def run(job: KernelJob, thread: int) -> None:
    float_mode = swap_float_mode(FLUSH_DENORMALS)
    batch, threads, counters = job.batches[thread], len(job.batches), job.counters
    goal = 0  # tasks that are finished when this phase is
    for index in range(len(job.steps)):
        step, loaded = job.steps[index], job.phases[0, 0] == LOAD
        for phase in range(len(job.phases)):
            kind, number = job.phases[phase, 0], int(job.phases[phase, 1])
            by_rows = kind == LOAD or kind == OUTPUT  # Numba would compile `in` as a loop
            tasks = -(-step.rows // TASK_ROWS) if by_rows else len(job.layers[number].sums)
            first, own = own_tasks(tasks, thread, threads)
            goal, finished = goal + tasks, 0

            for turn in range(tasks):
                if turn == own:  # help the others only if they are late
                    report(counters, finished)
                    finished = 0
                    if wait_briefly(counters, goal):
                        break
                task = first + turn if turn < own else (first + own - 1 - turn) % tasks
                if threads > 1 and not claim(counters, task, goal):
                    continue
                if number == 1 and not loaded:
                    load_batch(job, step, batch, 0, step.rows)
                    loaded = True
                row, end = task * TASK_ROWS, min((task + 1) * TASK_ROWS, step.rows)
                if kind == LOAD:
                    load_batch(job, step, batch, row, end)
                elif kind == FORWARD:
                    forward(job, step, batch, number, task)
                elif kind == OUTPUT:
                    output(job, step, batch, row, end)
                else:
                    backward(job, step, batch, number, task)
                finished += 1
            if threads > 1:
                report(counters, finished)
                wait(counters, goal)
    swap_float_mode(float_mode)
