"""From a file that PyTorch saved to a model that predicts as its network did."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from digitnet.data.dataset import Dataset, Split
from digitnet.data.labels import listed, positions_among
from digitnet.data.loading import load_data
from digitnet.data.looks import MNIST_SHAPE
from digitnet.data.raw import Options
from digitnet.data.style import Style
from digitnet.errors import DigitnetError
from digitnet.interop.chain import Chain, find_chain
from digitnet.interop.description import described_model
from digitnet.interop.modules import Facts, facts_of
from digitnet.interop.saved import find_network
from digitnet.interop.scoring import Candidate
from digitnet.interop.search import ACTIVATIONS, Choices, Deskewing, NoFitError, flags, search
from digitnet.interop.torch_file import read_torch_file
from digitnet.network.architecture import INPUT_SETTINGS
from digitnet.network.trained import Trained
from digitnet.recipe import RECIPES, SETTINGS

_HOW_IT_RAN = ("activation", *INPUT_SETTINGS)
_SMALLEST_SIDE = 6  # 4, 9, 16 or 25 inputs are more likely measurements than pixels


@dataclass(frozen=True)
class Told:
    """What the user said of the network. None means that it is to be found."""

    activation: str | None = None
    scale: float | None = None
    mean: float | None = None
    std: float | None = None
    deskew: bool | None = None
    even_width: float | None = None
    batchnorm: str | None = None  # "before" or "after" the activation
    classes: Sequence[object] | None = None
    key: str | None = None
    data: Any = None
    options: dict[str, Any] = field(default_factory=dict)  # for reading `data`

    def __post_init__(self) -> None:
        for name in _HOW_IT_RAN:
            if getattr(self, name) is not None:
                object.__setattr__(self, name, SETTINGS[name].parse(getattr(self, name)))
        if self.batchnorm not in (None, "before", "after"):
            raise DigitnetError(f"batchnorm must be before or after; got {self.batchnorm!r}.")
        Options.parse(self.options, None)

    @property
    def class_names(self) -> tuple[str, ...] | None:
        names = self.classes.replace("，", ",").split(",") if isinstance(self.classes, str) else self.classes
        return None if names is None else tuple(str(name).strip() for name in names)


def import_file(path: Path, told: Told) -> tuple[Trained, list[str]]:
    """The model, and notes on how the file was understood."""
    if not path.is_file():
        raise DigitnetError(f"There is no file {path}. Give one that torch.save wrote.")
    try:
        saved = find_network(read_torch_file(path), told.key)
        if saved.description and all(getattr(told, name) is None for name in _HOW_IT_RAN):
            model = described_model(saved.description, saved.tensors)
            note = f"{path.name} was exported by digitnet, and names its own activation and scaling."
            return replace(model, classes=told.class_names or model.classes), [note]
        facts = facts_of(saved.modules)
        return _imported(find_chain(saved.tensors, facts.epsilons), facts, told)
    except DigitnetError as error:
        raise DigitnetError(f"Cannot import {path}. {error}") from error


def _imported(chain: Chain, facts: Facts, told: Told) -> tuple[Trained, list[str]]:
    inputs, *_, outputs = chain.widths
    classes, shape = told.class_names or tuple(map(str, range(outputs))), _input_shape(inputs, told)
    if not len(classes) == len(set(classes)) == outputs:
        raise DigitnetError(f"Its network has {outputs} outputs, so --classes needs as many different names.")
    choices = _choices(chain, facts, told, shape)
    # Deskew is rare, so it is off unless the user or the data say otherwise.
    known = replace(choices, deskews=choices.deskews[:1]).candidates(chain, shape)

    notes = [f"Found {'-'.join(map(str, chain.widths))}{' with BatchNorm' * bool(chain.norms)}."]
    if told.data is not None or (shape, outputs) == (MNIST_SHAPE, 10):
        data = _scoring_data(chain, told, classes)
        try:
            best, note = search(chain, _choices(chain, facts, told, data.shape), data)
        except NoFitError:
            if told.data is not None:
                raise
            notes.append("It does not read MNIST's digits, so nothing could be measured on those.")
        else:
            model = _model(chain, facts, best.candidate, data.classes, data.loading)
            if best.one_hot:
                model = replace(model, temperature=best.temperature)
                note += "\nIt learnt by squared error, so its confidences are calibrated on those rows."
            return model, [*notes, *data.notes, note]
    if len(known) != 1:
        needed = ["--activation"] * (len(choices.activations) > 1) + ["--scale"] * (not choices.scalings)
        needed += ["--batchnorm"] * (len(choices.norms_after) > 1)
        raise DigitnetError(
            f"{' '.join(notes)} The file does not say how it ran. Give {' and '.join(needed)}, "
            "or name labelled data with --data so that it can be measured."
        )
    loading = {"kind": "features"} if len(shape) == 1 else Style(shape, "plain", paper=False).to_loading()
    return _model(chain, facts, known[0], classes, loading), [*notes, f"Using {flags(known[0], chain)}"]


def _input_shape(inputs: int, told: Told) -> tuple[int, ...]:
    """As given; or else a square image, if that is possible; or else a row of features."""
    side, given = math.isqrt(inputs), Options.parse(told.options, None).shape
    if given and math.prod(given) != inputs:
        raise DigitnetError(f"Its network has {inputs} inputs, which --shape does not match.")
    return given or ((side, side) if side**2 == inputs and side >= _SMALLEST_SIDE else (inputs,))


def _model(
    chain: Chain, facts: Facts, candidate: Candidate, classes: tuple[str, ...], loading: dict[str, Any]
) -> Trained:
    inputs, activation = candidate.preparation, next(iter(candidate.activations), "none")
    network, weights = chain.network(activation, candidate.norm_after, facts.dropout)
    if candidate.dark_ink:  # it expects black + white - input, which the first layer can work out
        black_and_white, weight = 255 * inputs.gain + 2 * inputs.offset, weights["fc1.weight"]
        weights |= {
            "fc1.weight": -weight,
            "fc1.bias": weights["fc1.bias"] + black_and_white * weight.sum(axis=1),
        }
    return Trained(network, inputs, classes, (weights,), loading=loading)


def _choices(chain: Chain, facts: Facts, told: Told, shape: tuple[int, ...]) -> Choices:
    hidden = len(chain.linears) > 1
    if hidden and told.activation and facts.activation not in (None, told.activation):
        raise DigitnetError(f"Its model's activation is {facts.activation}, not {told.activation}.")
    activation = (told.activation or facts.activation) if hidden else "none"
    after = facts.norm_after if told.batchnorm is None else told.batchnorm == "after"
    scaled = (told.scale, told.mean, told.std) != (None, None, None)
    return Choices(
        [activation] if activation else ACTIVATIONS,
        [(told.scale or 255, told.mean or 0, told.std or 1)] if scaled else [],
        _deskews(told, shape),
        [False, True] if after is None and chain.has_hidden_norms else [bool(after)],
    )


def _deskews(told: Told, shape: tuple[int, ...]) -> list[Deskewing]:
    """None first. The widths to try are those of the scripts that digitnet exports."""
    known = sorted({recipe.even_width for recipe in RECIPES.values()})
    deskews = [(True, width) for width in (known if told.even_width is None else [told.even_width])]
    if told.deskew or (told.deskew is None and told.even_width):
        return deskews
    return [(False, 0.0), *(deskews if told.deskew is None and len(shape) == 2 else [])]


def _scoring_data(chain: Chain, told: Told, classes: tuple[str, ...]) -> Dataset:
    """The data at the network's size, with its classes in the order of the network's outputs."""
    if told.data is None:
        return replace(load_data("mnist"), classes=classes)
    data = load_data(told.data, **told.options)
    if math.prod(data.shape) != chain.widths[0] and data.loading.get("prepared"):
        data = load_data(told.data, **dict[str, Any](told.options, style="plain"))
    if math.prod(data.shape) != chain.widths[0]:
        raise DigitnetError(
            f"Its network has {chain.widths[0]} inputs, but {data.name} has {math.prod(data.shape)} "
            "values a row. Name the data that it learnt from."
        )
    if told.classes is None and len(data.classes) == len(classes):
        classes = data.classes
    elif told.classes is None and not set(data.classes) <= set(classes):
        raise DigitnetError(
            f"Its network has {len(classes)} outputs, but the classes of {data.name} are "
            f"{listed(data.classes)}. Name each output with --classes."
        )
    rows, positions = data.train or data.test, positions_among(data.name, data.classes, classes)
    train = rows and Split(rows.images, None if rows.labels is None else positions[rows.labels])
    loading = {name: value for name, value in data.loading.items() if name != "trained_on"}
    notes = tuple(note for note in data.notes if "held out" not in note)
    return Dataset(data.name, data.shape, classes, train, None, loading, notes)
