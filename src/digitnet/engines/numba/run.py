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
from digitnet.engines.numba.layout import (
    BACKWARD,
    FIRST_SUMS,
    FIRST_WEIGHTS,
    FORWARD,
    LOAD,
    OUTPUT,
    TASK_ROWS,
    KernelJob,
)
from digitnet.engines.numba.loss import output
from digitnet.engines.numba.products import first_sums, learn_first_weights


@kernel
def run(job: KernelJob, thread: int) -> None:
    float_mode = swap_float_mode(FLUSH_DENORMALS)
    batch, threads, counters = job.batches[thread], job.threads, job.counters
    goal = 0  # tasks that are finished when this phase is
    for index in range(len(job.steps)):
        step = job.steps[index]
        loaded = -1 if job.phases[0, 0] == LOAD else 0  # a bit for each stripe that this thread has
        for phase in range(len(job.phases)):
            work, number = job.phases[phase, 0], job.phases[phase, 1]
            reads_batch = work & (LOAD | FIRST_SUMS | FIRST_WEIGHTS)
            stripes = len(job.cuts) - 1 if reads_batch else 1
            parts = -(-step.rows // TASK_ROWS) if work & (LOAD | OUTPUT) else len(job.layers[number].sums)
            tasks = stripes * parts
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
                # A thread's own tasks share a stripe, whose ink is slow to list, or else a panel.
                stripe = task // parts if job.sparse else task % stripes
                part = task % parts if job.sparse else task // stripes
                row, end = part * TASK_ROWS, min((part + 1) * TASK_ROWS, step.rows)
                if work & LOAD:
                    load_batch(job, step, batch, stripe, row, end)
                elif reads_batch and not loaded >> stripe & 1:
                    load_batch(job, step, batch, stripe, 0, step.rows)
                    loaded |= 1 << stripe
                if work & FIRST_SUMS:
                    first_sums(job, step, batch, stripe, part)
                if work & FORWARD:
                    forward(job, step, number, part)
                if work & OUTPUT:
                    output(job, step, row, end)
                if work & BACKWARD:
                    backward(job, step, number, part, batch.scratch)
                if work & FIRST_WEIGHTS and (step.keeps or step.applies):
                    learn_first_weights(job, step, batch, stripe, part)
                finished += 1
            if threads > 1:
                report(counters, finished)
                wait(counters, goal)
    swap_float_mode(float_mode)
