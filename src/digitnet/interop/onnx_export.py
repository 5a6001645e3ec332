"""A model as an ONNX graph, of operators that are old enough for OpenCV 4."""

import math
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from digitnet.arrays import Weights
from digitnet.augment.warp_layout import COMMON_WIDTH, MAX_SKEW, NARROWEST, VARIANCE_FLOOR
from digitnet.errors import DigitnetError
from digitnet.interop.description import description_of
from digitnet.interop.onnx_input import describe_input, input_type, training_form
from digitnet.language import msg
from digitnet.network.architecture import Architecture, Preparation
from digitnet.network.definitions import ACTIVATIONS, BATCHNORM_EPSILON
from digitnet.network.input_format import FeatureFormat, ImageFormat
from digitnet.network.trained import Trained

MAX_ONNX_PARAMETERS = 500_000_000  # one file holds 2 GiB
_OPSET, _IR_VERSION = 18, 8
_FLOAT, _DOUBLE = onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE

Operand = str | float | np.ndarray[Any, Any]  # a value's name, or a constant


def onnx_bytes(model: Trained, as_trained: bool = False) -> bytes:
    """From `pixels` (batch, *shape) to `probabilities` (batch, classes), or to a regressor's `values`."""
    if (size := model.architecture.parameters * len(model.members)) > MAX_ONNX_PARAMETERS:
        raise DigitnetError(
            msg(
                "The model has {count:,} parameters; an ONNX file holds {limit:,}. Use .pt.",
                count=size,
                limit=MAX_ONNX_PARAMETERS,
            )
        )
    file = onnx.ModelProto(ir_version=_IR_VERSION, producer_name="digitnet")
    file.opset_import.add(version=_OPSET)
    file.graph.name, file.doc_string = "digitnet", str(describe_input(model, as_trained))
    helper.set_model_props(file, description_of(model))
    op, taken = _Builder(file.graph), helper.np_dtype_to_tensor_dtype(np.dtype(input_type(model)))
    file.graph.input.append(
        helper.make_tensor_value_info("pixels", taken, ["batch", *model.preparation.shape])
    )
    name, given = ("values", _DOUBLE) if model.targets else ("probabilities", _FLOAT)
    file.graph.output.append(helper.make_tensor_value_info(name, given, ["batch", len(model.classes)]))
    x = _prepared(op, model, as_trained)
    total, *others = (
        _outputs(op, x, model.architecture, weights, f"members.{number}." * (len(model.members) > 1))
        for number, weights in enumerate(model.members)
    )
    for outputs in others:
        total = op("Add", total, outputs)
    mean = op("Mul", total, 1 / (len(model.members) * model.temperature))
    if targets := model.targets:
        scales, centres = (op.constant([row], dtype=np.float64) for row in (targets.scales, targets.centres))
        op("Add", op("Mul", op("Cast", mean, to=_DOUBLE), scales), centres, name=name)
    else:
        op("Softmax", mean, axis=1, name=name)
    return bytes(file.SerializeToString())


class _Builder:
    """op("Add", a, b) adds a node to the graph, and gives the name of its result."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self._graph = graph

    def __call__(self, operator: str, *operands: Operand, name: str = "", **settings: Any) -> str:
        names = [one if isinstance(one, str) else self.constant(one) for one in operands]
        name = name or f"{operator}_{len(self._graph.node)}"
        self._graph.node.append(helper.make_node(operator, names, [name], **settings))
        return name

    def constant(self, values: Any, name: str = "", dtype: Any = np.float32) -> str:
        name = name or f"constant_{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def reshape(self, value: str, *shape: int) -> str:
        return self("Reshape", value, self.constant(shape, dtype=np.int64))


def _prepared(op: _Builder, model: Trained, as_trained: bool) -> str:
    inputs, form = model.preparation, model.input_format
    x = op.reshape("pixels", -1, inputs.features)
    if isinstance(form, FeatureFormat) and form.scales:
        centres, scales = (op.constant([row], dtype=input_type(model)) for row in (form.centres, form.scales))
        x = op("Cast", op("Div", op("Sub", x, centres), scales), to=_FLOAT)
    if as_trained:
        if isinstance(form, ImageFormat) and form.cropped:
            raise DigitnetError(
                msg(
                    "This model's pictures were cropped and centred, which ONNX cannot do. "
                    "Leave out --input training."
                )
            )
        paper, ink = training_form(model)
        x = op("Mul", op("Sub", x, paper), 255 / (ink - paper))
    if inputs.deskew:
        x = _deskewed(op, x, inputs)
    return op("Add", op("Mul", x, inputs.gain), inputs.offset)


def _outputs(op: _Builder, a: str, network: Architecture, weights: Weights, prefix: str) -> str:
    def tensors(part: str, *names: str) -> list[str]:
        return [
            op.constant(weights[f"{part}.{name}"], f"{prefix}{part}.{name}")
            for name in ("weight", "bias", *names)
        ]

    for layer in network.layers:
        z = op("Gemm", a, *tensors(layer.name), transB=1)
        if layer.batchnorm:
            statistics = tensors(layer.norm_name, "running_mean", "running_var")
            z = op("BatchNormalization", z, *statistics, epsilon=BATCHNORM_EPSILON)
        match layer.activation:
            case "none":
                a = z
            case "gelu":  # this and SiLU became operators only in later opsets
                a = op("Mul", op("Mul", z, op("Add", op("Erf", op("Div", z, math.sqrt(2))), 1)), 0.5)
            case "silu":
                a = op("Mul", z, op("Sigmoid", z))
            case name:
                a = op(ACTIVATIONS[name].onnx, z)
    return a


def _deskewed(op: _Builder, pixels: str, inputs: Preparation) -> str:
    """As augment/ does it. Each value is (batch, 1) until the pixels are moved."""
    height, width = inputs.shape
    y, x = np.indices(inputs.shape) - np.reshape(inputs.shape, (2, 1, 1)) / 2

    def total(values: Any) -> str:
        return op("MatMul", pixels, values.reshape(-1, 1))

    def clip(value: str, low: float, high: float = 1e30) -> str:
        return op("Min", op("Max", value, low), high)

    ink = op("Max", total(np.ones_like(x)), 1)
    centre_x, centre_y, xx, xy, yy = (op("Div", total(values), ink) for values in (x, y, x * x, x * y, y * y))
    xx, xy, yy = (
        op("Sub", moment, op("Mul", first, second))
        for moment, first, second in (
            (xx, centre_x, centre_x),
            (xy, centre_x, centre_y),
            (yy, centre_y, centre_y),
        )
    )
    skew = clip(op("Div", xy, op("Max", yy, VARIANCE_FLOOR)), -MAX_SKEW, MAX_SKEW)
    across: Operand = x.reshape(1, -1)
    if inputs.even_width:
        upright = op("Add", xx, op("Mul", skew, op("Sub", op("Mul", skew, yy), op("Mul", xy, 2))))
        ratio = op("Max", op("Div", upright, (COMMON_WIDTH * width) ** 2), NARROWEST**2)
        across = op("Mul", op("Pow", ratio, inputs.even_width / 2), across)
    source_x = op("Add", op("Add", op("Mul", skew, y.reshape(1, -1)), across), op("Add", centre_x, width / 2))

    # Bilinear sampling, without GridSample. Down the image, each line is a blend of two others.
    lines = np.arange(height)
    distances = op("Add", centre_y, (lines[:, None] - lines).reshape(1, -1))
    blend = op.reshape(op("Relu", op("Sub", 1, op("Abs", distances))), -1, height, height)
    images = op("MatMul", blend, op.reshape(pixels, -1, height, width))
    # Along a line, each pixel is a blend of two others. A margin of zeros stands for all that is outside.
    framed = op("MatMul", op.reshape(images, -1, width), np.eye(width, width + 3, 1))
    place = op.reshape(clip(op("Add", source_x, 1), 0, width + 1), -1, width)
    floor = op("Floor", place)
    left, right = (
        op("GatherElements", framed, op("Cast", column, to=onnx.TensorProto.INT32), axis=1)
        for column in (floor, op("Add", floor, 1))
    )
    return op.reshape(
        op("Add", left, op("Mul", op("Sub", place, floor), op("Sub", right, left))), -1, height * width
    )
