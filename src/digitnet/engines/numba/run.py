"""The kernel's entry: each step is a series of phases, whose tasks the threads share."""

from digitnet.engines.numba.batch import load_batch
from digitnet.engines.numba.layer import backward, forward
from digitnet.engines.numba.layout import FORWARD, LOAD, OUTPUT, OUTPUT_ROWS, Job
from digitnet.engines.numba.loss import output
from digitnet.native.language import kernel
from digitnet.native.team import FLUSH_DENORMALS, claim, finish, swap_float_mode, task_at


@kernel
def run(job: Job, thread: int) -> None:
    float_mode = swap_float_mode(FLUSH_DENORMALS)
    goal = 0  # tasks that are finished when this phase is
    for index in range(len(job.steps)):
        step, slot = job.steps[index], index % len(job.batches)
        batch = job.batches[slot]
        for phase in range(len(job.phases)):
            kind, number = job.phases[phase, 0], int(job.phases[phase, 1])
            if kind == LOAD:
                tasks = min(len(job.batches), len(job.steps) - index) if slot == 0 else 0
            elif kind == OUTPUT:
                tasks = (step.rows + OUTPUT_ROWS - 1) // OUTPUT_ROWS
            else:
                tasks = len(job.layers[number].sums)  # panels

            goal, finished = goal + tasks, 0
            for turn in range(tasks):
                task = task_at(turn, tasks, thread, job.threads)
                if job.threads > 1 and not claim(job.counters, task, goal):
                    continue
                if kind == LOAD:
                    load_batch(job, job.steps[index + task], job.batches[task])
                elif kind == FORWARD:
                    forward(job, step, batch, number, task)
                elif kind == OUTPUT:
                    output(job, step, batch, task * OUTPUT_ROWS, min((task + 1) * OUTPUT_ROWS, step.rows))
                else:
                    backward(job, step, batch, number, task, job.scratch[thread])
                finished += 1
            if job.threads > 1:
                finish(job.counters, finished, goal)
    swap_float_mode(float_mode)
