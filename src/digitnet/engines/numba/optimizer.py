"""The update rules of torch.optim, applied to each Vector of gradients as it is made."""

from digitnet.compiler.language import inline
from digitnet.compiler.records import Vector
from digitnet.compiler.vector import clip, sqrt
from digitnet.engines.numba.layout import ADAM, MOMENTUM, Job, Layer, Step


@inline
def learn(job: Job, step: Step, layer: Layer, panel: int, index: int, gradient: Vector) -> None:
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
    direction = gradient + job.penalty * parameter
    if job.optimizer == MOMENTUM:
        direction += job.beta1 * layer.first_moments[panel, index]
        layer.first_moments[panel, index] = direction
    elif job.optimizer == ADAM:  # both bias corrections are in step_size and epsilon
        first = job.beta1 * layer.first_moments[panel, index] + job.rest1 * direction
        second = job.beta2 * layer.second_moments[panel, index] + job.rest2 * direction * direction
        layer.first_moments[panel, index] = first
        layer.second_moments[panel, index] = second
        direction = first / (sqrt(second) + step.epsilon)
    layer.parameters[panel, index] = step.shrink * parameter - step.step_size * direction
