"""Models, traces and pictures, as the JSON that the page draws."""

import base64
import io
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from digitnet.api.model import Model
from digitnet.api.trace import Trace
from digitnet.imaging.pictures import Pixels

_LINKS, _FOLLOWED = 30, 3  # lines drawn into a layer; how many of them are followed further back
_TERMS = 4  # of a weighted sum, worked out in numbers
_DETECTORS = 9
_PREVIEW_SIDE = 2100  # at most


def shades(values: NDArray[Any], full: float | None = None) -> str:
    """Signed bytes in base 64, where 127 stands for `full`: by default, nearly the largest size."""
    values = np.nan_to_num(values.ravel().astype(np.float64))
    if full is None:  # one outlier must not pale all the rest
        sizes = np.sort(np.abs(values[values != 0]))
        full = float(sizes[int(0.985 * len(sizes))]) if len(sizes) else 1.0
    return base64.b64encode(np.rint(np.clip(values / full, -1, 1) * 127).astype(np.int8).tobytes()).decode()


def model_json(model: Model) -> dict[str, Any]:
    network, preparation = model.architecture, model.trained.preparation
    return {
        "classes": model.classes,
        "widths": network.widths,
        "activation": network.activation,
        "batchnorm": network.batchnorm,
        "shape": preparation.shape,
        "deskew": preparation.deskew,
        "members": len(model.trained.members),
        "parameters": model.parameters,
    }


def trace_json(trace: Trace, selected: tuple[int, int] | None) -> dict[str, Any]:
    """With no neuron selected, the answer's is worked out."""
    first, selected = trace.layers[0].outputs, selected or (len(trace.layers), trace.answer)
    detectors = np.argsort(-first, kind="stable")[:_DETECTORS].tolist()
    return {
        "pixels": shades(trace.pixels, 255),
        "hidden": [shades(layer.outputs) for layer in trace.layers[:-1]],
        "probabilities": trace.probabilities.tolist(),
        "answer": trace.answer,
        "evidence": shades(trace.evidence),
        "detectors": [
            {"unit": unit, "output": float(first[unit]), "weights": shades(trace.neuron(1, unit).weights)}
            for unit in detectors
        ],
        "neuron": _neuron_json(trace, *selected),
        "links": _links(trace, *selected),
    }


def _links(trace: Trace, last: int, unit: int) -> list[tuple[int, int, int, float]]:
    """(layer, input, unit, strength from -1 to 1): the largest products, from a neuron back to the pixels."""
    links, units = [], [unit]
    for layer in range(last, 0, -1):
        neurons = {unit: trace.neuron(layer, unit) for unit in units}
        found = [
            (source, unit, float(neuron.inputs[source] * neuron.weights[source]))
            for unit, neuron in neurons.items()
            for source in neuron.largest(_LINKS // len(units)).tolist()
        ]
        found.sort(key=lambda link: -abs(link[2]))
        links += [(layer, source, unit, size / abs(found[0][2])) for source, unit, size in found if size]
        units = list(dict.fromkeys(source for source, _, _ in found))[:_FOLLOWED]
    return links


def _neuron_json(trace: Trace, layer: int, unit: int) -> dict[str, Any]:
    neuron = trace.neuron(layer, unit)
    products, shown = neuron.products, neuron.largest(_TERMS).tolist()
    return {
        "layer": layer,
        "unit": unit,
        "pictures": [shades(values) for values in (neuron.inputs, neuron.weights, products)],
        "terms": [(n, float(neuron.inputs[n]), float(neuron.weights[n]), float(products[n])) for n in shown],
        "rest": float(np.delete(products, shown).sum(dtype=np.float64)),
        "bias": neuron.bias,
        "sum": neuron.sum,
        "normalisation": neuron.normalisation and neuron.normalisation._asdict(),
        "activation": neuron.activation,
        "output": neuron.output,
    }


def preview(pixels: Pixels) -> str:
    """A data address for a copy that any browser can show, whatever form the picture came in."""
    image, jpeg = Image.fromarray(pixels), io.BytesIO()
    image.reduce(-(-max(image.size) // _PREVIEW_SIDE)).save(jpeg, "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"
