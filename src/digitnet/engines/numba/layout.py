"""The records that the engine's kernels work on.

A layer's units are cut into *panels* of LANES, so one Vector holds a panel's values for one row, or
its weights from one input. A thread works on a whole panel, which therefore stays in its core's cache.

A narrow first layer has too few panels to share, so its inputs are also cut into *stripes*.
A thread then loads only its stripe of a batch. Each stripe gives a part of the layer's sums.
"""

from typing import Annotated, Any

from digitnet.compiler.records import (
    ArrayOf,
    Bytes2,
    Floats1,
    Floats2,
    Ints1,
    Longs1,
    Longs2,
    Record,
    Shorts2,
    Vectors1,
    Vectors2,
)
from digitnet.network.definitions import ACTIVATIONS, LOSSES, OPTIMIZERS

# A kernel knows each activation, loss and optimiser by a number. The loss "output" is the label's raw output.
CODES = {name: code for code, name in enumerate([*ACTIVATIONS, *LOSSES, "output", *OPTIMIZERS])}
LOAD, FIRST_SUMS, FORWARD, OUTPUT, BACKWARD, FIRST_WEIGHTS = 1, 2, 4, 8, 16, 32  # a phase's work, as bits

BIAS, SCALE, SHIFT, WEIGHTS = range(4)  # a panel's parameters; WEIGHTS + i are the weights from input i
RUNNING_MEAN, RUNNING_VARIANCE = range(2)
MEAN, INVERSE_DEVIATION = range(2)
TASK_ROWS = 32  # in one task of loading, or of the last layer, which has too few panels to share


class KernelLayer(Record):
    inputs: int
    units: int
    activation: int
    batchnorm: bool
    dropout: float

    parameters: Vectors2  # (panels, WEIGHTS + inputs), like the next four
    gradients: Vectors2
    first_moments: Vectors2
    second_moments: Vectors2
    decays: Vectors2  # each weight's own; empty if there are none
    running: Vectors2  # (panels, 2): BatchNorm's running statistics

    statistics: Vectors2  # (panels, 2): those that BatchNorm used on this batch
    sums: Vectors2  # (panels, rows): z = x W + b
    outputs: Vectors2  # after BatchNorm, activation and dropout
    slopes: Vectors2  # the derivative of activation and dropout together
    deltas: Vectors2  # the loss's gradient by z


class Lists(Record):
    """The nonzero entries of each row of a matrix."""

    counts: Longs1
    positions: Shorts2
    values: Floats2


class Batch(Record):
    """One thread's own copy of a batch: reading another core's costs more than making it again."""

    panels: Vectors2  # dense input, scaled. If it is too large for a core's cache, there is one for all.
    lists: Annotated[Any, ArrayOf(Lists, 1)]  # sparse input: BY_PIXEL, and BY_ROW + each stripe
    scratch: Vectors1  # two blocks


BY_PIXEL, BY_ROW = range(2)


class KernelStep(Record):
    """One batch's pass, with what the optimiser needs to know for it."""

    start: int
    rows: int
    seed: int
    adds: bool  # the stored gradient to this one
    keeps: bool  # the sum in store
    applies: bool
    rate: float
    step_size: float
    epsilon: float
    shrink: float  # decoupled weight decay


class KernelJob(Record):
    layers: Annotated[Any, ArrayOf(KernelLayer, 1)]  # 0 stands for the input
    phases: Longs2  # (work, layer), in the order that a step takes them
    batches: Annotated[Any, ArrayOf(Batch, 1)]  # one for each thread
    threads: int  # of those, how many take part in this call
    counters: Longs2  # of `compiler/team.py`
    cuts: Longs1  # stripe n is the inputs from cuts[n], a multiple of LANES, to cuts[n + 1]
    stripe_sums: Vectors2  # (stripes × panels, rows): each stripe's part of the first layer's sums

    sparse: bool
    gain: float  # the input is gain * pixel + offset
    offset: float
    training: bool  # use batch statistics and dropout
    learns: bool  # there are labels, and a backward pass
    loss: int
    smoothing: float
    optimizer: int
    beta1: float
    beta2: float
    rest1: float  # 1 - beta1, which float32 would round badly
    rest2: float
    l2: float  # weight decay through the gradient
    l1: float

    steps: Annotated[Any, ArrayOf(KernelStep, 1)]
    pixels: Bytes2  # the images are in one of these two
    features: Floats2
    rows: Ints1  # which images, in order; if empty, all. The rest have an entry for each.
    labels: Ints1
    targets: Floats2  # (rows, outputs): in regression, in place of labels
    loss_weights: Floats1
    losses: Floats1
    guesses: Ints1
    results: Floats2  # (rows, classes), in prediction
