"""The update rules of torch.optim, applied to each Vector of gradients as it is made."""

# ruff: noqa: SIM109 (Numba would compile `in` as a loop)

import math

from digitnet.compiler.language import inline
from digitnet.compiler.records import Vector, Vectors2
from digitnet.compiler.vector import clip, sqrt, where
from digitnet.engines.numba.layout import CODES, KernelJob, KernelLayer, KernelStep

SGD, MOMENTUM, NESTEROV = CODES["sgd"], CODES["momentum"], CODES["nesterov"]
ADAGRAD, RMSPROP, ADAM, ADAMW = CODES["adagrad"], CODES["rmsprop"], CODES["adam"], CODES["adamw"]


@inline
def learn(
    job: KernelJob, step: KernelStep, layer: KernelLayer, panel: int, index: int, gradient: Vector
) -> None:
    """Store the gradient of layer.parameters[panel, index], or apply it, or both."""
    if step.adds:
        gradient += layer.gradients[panel, index]
    if step.keeps:
        layer.gradients[panel, index] = gradient
    if not step.applies:
        return

    parameter = layer.parameters[panel, index]
    if len(layer.decays):
        parameter *= clip(1 - step.rate * layer.decays[panel, index], 0, 1)
    gradient += job.l2 * parameter
    if job.l1 > 0:
        gradient += where(parameter > 0, job.l1, where(parameter < 0, -job.l1, 0))
    direction = _direction(job, step, layer.first_moments, layer.second_moments, panel, index, gradient)
    layer.parameters[panel, index] = step.shrink * parameter - step.step_size * direction


@inline
def _direction(
    job: KernelJob,
    step: KernelStep,
    firsts: Vectors2,
    seconds: Vectors2,
    panel: int,
    index: int,
    gradient: Vector,
) -> Vector:
    """Bring the optimiser's moments up to date, and return the step that it takes at a rate of 1."""
    rule = job.optimizer
    if rule == SGD:
        return gradient
    if rule == MOMENTUM or rule == NESTEROV:
        firsts[panel, index] = first = gradient + job.beta1 * firsts[panel, index]
        return first if rule == MOMENTUM else gradient + job.beta1 * first
    seconds[panel, index] = second = job.beta2 * seconds[panel, index] + job.rest2 * gradient * gradient
    if rule == ADAM or rule == ADAMW:  # both bias corrections are in step_size and epsilon
        firsts[panel, index] = first = job.beta1 * firsts[panel, index] + job.rest1 * gradient
        return first / (sqrt(second) + step.epsilon)
    if rule == RMSPROP or rule == ADAGRAD:  # they differ only in beta2 and rest2
        return gradient / (sqrt(second) + step.epsilon)
    return gradient * math.nan  # it has a record, but no formula here yet
