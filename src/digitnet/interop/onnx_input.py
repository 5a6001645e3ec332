"""What an exported ONNX file takes: raw pixels, or values in the form of the model's training data."""

from digitnet.language import msg, sentences
from digitnet.network.input_format import FeatureFormat, ImageFormat
from digitnet.network.trained import Trained


def input_type(model: Trained) -> str:
    """float32 has seven digits, which are too few for a column such as the timestamps of one day."""
    form = model.input_format
    columns = zip(form.centres, form.scales, strict=True) if isinstance(form, FeatureFormat) else ()
    return "float64" if any(abs(centre) > 10_000 * scale for centre, scale in columns) else "float32"


def training_form(model: Trained) -> tuple[float, float]:
    """The values of the paper and of full ink in the training data."""
    if not isinstance(form := model.input_format, ImageFormat):
        return 0, 255
    return (form.scale.white, form.scale.black) if form.inverted else (form.scale.black, form.scale.white)


def describe_input(model: Trained, as_trained: bool) -> str:
    shape = ", ".join(map(str, model.preparation.shape))
    if not isinstance(model.input_format, ImageFormat):
        return msg(
            "Its input is {type} of shape (batch, {shape}): the features, unscaled.",
            type=input_type(model),
            shape=shape,
        )
    paper, ink = training_form(model) if as_trained else (0, 255)
    parts = [
        msg(
            "Its input is float32 of shape (batch, {shape}), where the background is {paper:g} "
            "and full ink is {ink:g}.",
            shape=shape,
            paper=paper,
            ink=ink,
        )
    ]
    if model.input_format.cropped:
        parts.append(msg("Crop and centre each picture first, as digitnet does when it loads one."))
    elif (paper, ink) != (trained := training_form(model)):
        note = msg(
            "In the training data they were {paper:g} and {ink:g}. "
            "For a file that takes those, add --input training.",
            paper=trained[0],
            ink=trained[1],
        )
        parts.append(note)
    return sentences(*parts)
