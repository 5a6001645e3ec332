"""The formulas of one network, with its own sizes and settings in them."""

import itertools
import re
from collections.abc import Iterator, Sequence

from digitnet.language import msg, sentences
from digitnet.network.architecture import Architecture, Layer
from digitnet.network.definitions import ACTIVATIONS, BATCHNORM_EPSILON, LOSSES, OPTIMIZERS
from digitnet.network.input_format import FeatureFormat
from digitnet.network.own import OwnArchitecture
from digitnet.recipe import Recipe
from digitnet.report.document import Block, Formula, Heading, Paragraph
from digitnet.training.compare import Outline


def formula_blocks(model: Outline) -> Iterator[Block]:
    yield Heading(msg("Forward pass"), 2)
    yield from _input(model)
    own = model.architecture if isinstance(model.architecture, OwnArchitecture) else None
    if own:
        yield Paragraph(
            msg("Your own module, {name}, makes a score z for each class from that.", name=own.name)
        )
    else:
        yield from _layers(model.architecture)
    yield from _probabilities(model)
    if model.recipe:
        yield Heading(msg("Loss and update"), 2)
        if own and own.loss:
            yield Paragraph(
                msg(
                    "Training used your own loss, {name}. The loss on the test set is the cross-entropy.",
                    name=own.loss,
                )
            )
        else:
            yield from _loss(model.recipe, model.architecture.outputs)
        if own and own.optimizer:
            yield Paragraph(msg("Training used your own optimiser, {name}.", name=own.optimizer))
        else:
            yield from _update(model.recipe)


def other_formulas(shown: Outline, others: Sequence[Outline]) -> Iterator[Block]:
    """The activations, losses and optimisers that `others` have, and the model already shown does not."""
    names = [name for one in others for name in one.architecture.activations]
    blocks = _activations([name for name in names if name not in shown.architecture.activations])
    recipes = [one.recipe for one in others if one.recipe]
    for name in dict.fromkeys(r.loss for r in recipes if not shown.recipe or r.loss != shown.recipe.loss):
        blocks += [
            Paragraph(msg("With {name}:", name=LOSSES[name].title)),
            Formula([f"L = {LOSSES[name].formula}"]),
        ]
    for name in dict.fromkeys(
        r.optimizer for r in recipes if not shown.recipe or r.optimizer != shown.recipe.optimizer
    ):
        blocks.append(Paragraph(msg("With {name}:", name=OPTIMIZERS[name].title)))
        blocks += [Formula([line]) for line in OPTIMIZERS[name].formula]
    if blocks:
        yield Heading(msg("What the other experiments use"), 2)
        yield from blocks


def _activations(names: Sequence[str]) -> list[Block]:
    used = [ACTIVATIONS[name] for name in dict.fromkeys(names) if name != "none"]
    blocks: list[Block] = [Formula([rf"\text{{{one.title}}}(z) = {one.formula}"]) for one in used]
    if any(r"\Phi" in one.formula for one in used):
        blocks.append(Paragraph(msg("Φ is the cumulative distribution function of the standard normal.")))
    return blocks


def _input(model: Outline) -> Iterator[Block]:
    given, form = model.preparation, model.input_format
    shape = " × ".join(map(str, given.shape))
    standardised = isinstance(form, FeatureFormat) and bool(form.scales)
    scaled = "(x - c) / s" if standardised else "x"
    if given.scale != 1:
        scaled += f" / {_number(given.scale)}"
    if given.mean:
        scaled += f" {'-' if given.mean > 0 else '+'} {_number(abs(given.mean))}"
    if given.std != 1:
        scaled = rf"\frac{{{scaled}}}{{{_number(given.std)}}}"
    yield Paragraph(
        sentences(
            msg("The input x has {shape} features.", shape=shape)
            if isinstance(form, FeatureFormat)
            else msg("The input x is an image of {shape} pixels, each from 0 to 255.", shape=shape),
            msg("Each has its own centre c and scale s, from the training set.") if standardised else "",
            msg("It is first made upright (deskewed).") if given.deskew else "",
            msg("The network receives:"),
        )
    )
    yield Formula([f"a^{{(0)}} = {scaled}"])


def _layers(network: Architecture) -> Iterator[Block]:
    yield Paragraph(msg("Each layer has weights W and biases b. It finds the sums z, and passes a on:"))
    *hidden, last = network.layers
    for _, group in itertools.groupby(hidden, lambda layer: (layer.inputs, layer.units, layer.activation)):
        if len(alike := list(group)) > 2:
            numbers = rf"l = {alike[0].number}, \ldots, {alike[-1].number}"
            yield Formula([*_layer(alike[0], "l", "l-1"), numbers])
        else:
            yield from (Formula(_layer(one, one.number, one.number - 1)) for one in alike)
    sums, _, shape = _layer(last, last.number, last.number - 1)
    yield Formula([sums, shape])
    if used := _activations(network.activations):
        yield Paragraph(msg("The activation works on each value separately:"))
        yield from used
    if network.hidden and network.batchnorm:
        yield Paragraph(
            msg(
                "BatchNorm (BN) learns γ and β for each unit. In training, μ and σ² are the mean and "
                "variance of the batch; in prediction, they are running averages of those."
            )
        )
        normalised = rf"\frac{{z - \mu}}{{\sqrt{{\sigma^2 + {_number(BATCHNORM_EPSILON)}}}}}"
        yield Formula([rf"\text{{BN}}(z) = \gamma {normalised} + \beta"])
    if network.hidden and network.dropout:
        yield Paragraph(
            msg(
                "In training, dropout sets each value to 0 with probability {rate:g}, and divides the others "
                "by {kept:g}. In prediction it does nothing.",
                rate=network.dropout,
                kept=1 - network.dropout,
            )
        )


def _layer(layer: Layer, this: int | str, before: int | str) -> tuple[str, str, str]:
    """Its sums, its output, and the shape of its weights."""
    output = z = f"z^{{({this})}}"
    for step in layer_steps(layer):
        output = rf"\text{{{step}}}({output})"
    return (
        f"{z} = W^{{({this})}} a^{{({before})}} + b^{{({this})}}",
        f"a^{{({this})}} = {output}",
        rf"W^{{({this})}} \in \mathbb{{R}}^{{{layer.units} \times {layer.inputs}}}",
    )


def layer_steps(layer: Layer) -> list[str]:
    """What follows the sums."""
    activation = [ACTIVATIONS[layer.activation].title] * (layer.activation != "none")
    return ["BN"] * layer.batchnorm + activation + ["dropout"] * (layer.dropout > 0)


def _probabilities(model: Outline) -> Iterator[Block]:
    over = "" if model.temperature == 1 else " / T"
    yield Paragraph(
        sentences(
            msg("Softmax turns the last z into a probability for each class k."),
            msg("A committee first takes the mean of its networks' z.") if model.members > 1 else "",
            msg("The temperature T was fitted after training. It changes no answer.") if over else "",
        )
    )
    softmax = rf"p_k = \frac{{e^{{z_k{over}}}}}{{\sum_j e^{{z_j{over}}}}}"
    yield Formula([softmax, f"T = {model.temperature:.4g}"] if over else [softmax])


def _loss(recipe: Recipe, classes: int) -> Iterator[Block]:
    loss, other = LOSSES[recipe.loss], recipe.label_smoothing / classes
    yield Paragraph(
        msg(
            "The loss of one sample is the {loss}. Its target y is {true:.4g} for the true class and "
            "{other:.4g} for the others, of K = {classes} classes.",
            loss=loss.title,
            true=1 - recipe.label_smoothing + other,
            other=other,
            classes=classes,
        )
    )
    yield Formula([f"L = {loss.formula}"])


def _update(recipe: Recipe) -> Iterator[Block]:
    optimizer = OPTIMIZERS[recipe.optimizer]
    yield Paragraph(
        sentences(
            msg(
                "At step t, {optimizer} updates each parameter θ from the gradient g "
                "of the batch's mean loss.",
                optimizer=optimizer.title,
            ),
            msg("The schedule changes the learning rate η; its highest value is given here.")
            if recipe.schedule != "constant"
            else "",
            msg("Locality adds a decay of the first layer's weights, which is not shown.")
            if recipe.locality and recipe.hidden
            else "",
        )
    )
    gradient = r"g = \frac{\partial L}{\partial \theta}"
    if recipe.weight_decay and not optimizer.decoupled:
        gradient += r" + \lambda \theta"
    if recipe.l1:
        gradient += rf" + {_number(recipe.l1)} \, \text{{sign}}(\theta)"
    lines = [gradient, *optimizer.formula]
    yield from (Formula([line]) for line in lines)
    values = {
        r"\eta": recipe.learning_rate,
        r"\mu": recipe.momentum,
        r"\beta_1": recipe.momentum,
        r"\beta_2": recipe.beta2,
        r"\alpha": recipe.rmsprop_alpha,
        r"\epsilon": optimizer.epsilon,
        r"\lambda": recipe.weight_decay,
    }
    yield Formula(
        [f"{symbol} = {_number(value)}" for symbol, value in values.items() if symbol in "".join(lines)]
    )


def _number(value: float) -> str:
    powers = re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", f"{value:.6g}")
    return powers.removeprefix(r"1 \times ")
