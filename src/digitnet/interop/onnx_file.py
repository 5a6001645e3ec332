"""Reading an ONNX graph of dense layers, by running it on made-up samples."""

import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from digitnet.arrays import Floats, Weights
from digitnet.data.limits import MAX_COLUMNS, check_count
from digitnet.errors import DigitnetError
from digitnet.files import mark_input
from digitnet.interop.chain import Affine, Chain, Dense, NotAChainError, StoredNorm
from digitnet.interop.observed import Call, chain_of_run, log_softmax, made_up_samples
from digitnet.interop.saved import Saved
from digitnet.language import listing, msg
from digitnet.metrics import softmax
from digitnet.network.definitions import ACTIVATIONS, LEAKY_SLOPE
from digitnet.network.mathematics import FUNCTIONS, Phi

MAX_NODES = 2000

_FLOAT_TYPES = (onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE)
# Values are held flat, as (samples, units), so a new shape changes nothing.
_UNCHANGING = {"Flatten", "Reshape", "Squeeze", "Unsqueeze", "Dropout", "Identity", "ZipMap"}
_ARITHMETIC = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}
_UNARY: dict[str, Callable[[Floats], Floats]] = {
    **{activation.onnx: FUNCTIONS[name][0] for name, activation in ACTIVATIONS.items()},
    "Erf": lambda z: 2 * Phi(z * np.float32(math.sqrt(2))) - 1,  # GELU before opset 20
    "Softmax": softmax,
    "LogSoftmax": log_softmax,
}
# The values of each attribute for which the functions here are right. No other attribute may be set.
_USUAL: dict[str, dict[str, tuple[Any, ...]]] = {
    "LeakyRelu": {"alpha": (float(np.float32(LEAKY_SLOPE)),)},
    "Elu": {"alpha": (1,)},
    "Swish": {"alpha": (1,)},
    "Gelu": {"approximate": (b"none",)},
    **{operator: {"axis": (1, -1)} for operator in ("Softmax", "LogSoftmax", "Concat")},
}


def read_onnx(path: Path) -> Chain | Saved:
    model = onnx.load_model_from_string(path.read_bytes())
    graph = _Graph(model.graph, path.parent)
    if model.producer_name != "digitnet":
        return graph.chain()
    # Its own export may deskew and vote, which no chain does. It names its weights as a state_dict does.
    weights = {name: tensor for name, tensor in graph.constants.items() if "." in name}
    counts = (name.replace("running_var", "num_batches_tracked") for name in weights if name.endswith("_var"))
    weights |= {name: np.array(0, np.int64) for name in counts}
    return Saved(weights, description={entry.key: entry.value for entry in model.metadata_props})


class _Graph:
    def __init__(self, graph: onnx.GraphProto, folder: Path) -> None:
        self._graph, self._folder = graph, folder
        self.constants: Weights = {tensor.name: self._array(tensor) for tensor in self._graph.initializer}
        self._values: dict[str, Floats] = {}  # those that depend on the input
        self._calls: list[Call] = []
        self._classes: tuple[str, ...] | None = None

    def chain(self) -> Chain:
        check_count(msg("Its graph"), len(self._graph.node), msg("nodes"), MAX_NODES)
        sources = [value for value in self._graph.input if value.name not in self.constants]
        sides = [side.dim_value for source in sources for side in source.type.tensor_type.shape.dim]
        shape = tuple(side for side in sides[1:] or sides if side != 1) or (1,)  # no batch or single channel
        if len(sources) != 1 or min(shape) < 1:
            raise NotAChainError(msg("It does not have exactly one input of a fixed size."))
        check_count(msg("Its input"), math.prod(shape), msg("values"), 4 * MAX_COLUMNS)
        inputs = self._values[sources[0].name] = made_up_samples(math.prod(shape))
        skipped = [node.op_type[:50] for node in self._graph.node if not self._run(node)]
        outputs = [self._values[value.name] for value in self._graph.output if value.name in self._values]
        if not outputs:
            operators = listing(list(dict.fromkeys(skipped))[:3])
            raise NotAChainError(
                msg("It uses operators or settings that digitnet lacks: {names}.", names=operators)
            )
        chain = chain_of_run(inputs, self._calls, outputs[0])
        return replace(chain, shape=shape if len(shape) == 2 else None, classes=self._classes)

    def _run(self, node: onnx.NodeProto) -> bool:
        """Whether it could be run. One that cannot matters only if the output needs it."""
        settings = {entry.name: onnx.helper.get_attribute_value(entry) for entry in node.attribute}
        operator, names = node.op_type, [name for name in node.input if name]
        operands: list[Any] = [self._values.get(name, self.constants.get(name)) for name in names]
        flowing = [name in self._values for name in names]
        if operator == "ArrayFeatureExtractor" and names[0] in self.constants:  # scikit-learn's labels
            self._classes = tuple(map(str, operands[0].ravel().tolist()))
        if operator == "Constant" and "value" in settings:
            result = self._array(settings["value"])
        elif operator in _UNCHANGING or (operator == "Cast" and settings["to"] in _FLOAT_TYPES):
            result, flowing = operands[0], flowing[:1]
        elif not operands or any(operand is None for operand in operands):
            result = None
        elif operator == "Transpose" and not flowing[0]:
            result = operands[0].transpose(settings.get("perm"))
        elif any(flowing):
            result = self._compute(operator, operands, flowing, settings)
        else:
            result = None
        if result is not None:
            (self._values if any(flowing) else self.constants)[node.output[0]] = result
        return result is not None

    def _compute(
        self, operator: str, operands: list[Any], flowing: list[bool], settings: dict[str, Any]
    ) -> Floats | None:
        taken = operands[flowing.index(True)]
        if layer := self._layer(operator, operands, flowing, settings):
            given = layer.apply(taken)
            self._calls.append(Call(layer, taken, given))
            return given
        if any(value not in _USUAL.get(operator, {}).get(name, ()) for name, value in settings.items()):
            return None
        if operator in _UNARY:
            return _UNARY[operator](taken)
        if operator in _ARITHMETIC:
            parts = (part if flows else part.ravel() for part, flows in zip(operands, flowing, strict=True))
            return np.asarray(_ARITHMETIC[operator](*parts))
        if operator == "Concat" and [part.shape[1:] for part in operands] == [(1,), (1,)]:  # 1 - p and p
            return np.hstack(operands)
        return None

    def _layer(
        self, operator: str, operands: list[Any], flowing: list[bool], settings: dict[str, Any]
    ) -> Dense | Affine | None:
        if sum(flowing) > 1:
            return None
        taken, (one, zero) = operands[flowing.index(True)], np.array([[1], [0]], np.float32)
        if operator in ("Gemm", "MatMul") and flowing[0] and not settings.get("transA"):
            weight = operands[1] if settings.get("transB") else operands[1].T
            if weight.shape[1:] != taken.shape[1:]:
                return None
            bias = (operands[2].ravel() if operands[2:] else zero) * settings.get("beta", 1)
            return Dense(weight * settings.get("alpha", 1), np.broadcast_to(bias, len(weight)))
        if operator == "BatchNormalization" and flowing[0] and not settings.get("training_mode"):
            _, weight, bias, mean, variance = operands
            return StoredNorm.of(weight, bias, mean, variance, round(settings.get("epsilon", 1e-5), 10))
        if operator == "Scaler":  # scikit-learn's
            offset, scale = (np.array(settings[name], np.float32) for name in ("offset", "scale"))
            return Affine(scale, -offset * scale)
        if operator in _ARITHMETIC and (flowing[0] or operator in ("Add", "Mul")):
            constant = operands[flowing.index(False)].ravel()
            if constant.size == taken.shape[1]:  # a single number, as in GELU, is a part of an activation
                change = _ARITHMETIC[operator]
                adds = operator in ("Add", "Sub")
                return Affine(one, change(zero, constant)) if adds else Affine(change(one, constant), zero)
        return None

    def _array(self, tensor: onnx.TensorProto) -> Any:
        for entry in tensor.external_data:
            if entry.key == "location":  # PyTorch writes the weights to NAME.onnx.data
                beside = self._folder / entry.value
                if beside.name != entry.value or not entry.value.endswith("data") or not beside.is_file():
                    raise DigitnetError(
                        msg(
                            "Its weights are in another file, {name!r}. That is read only if it is in the "
                            "same folder and its name ends in .data.",
                            name=entry.value[:100],
                        )
                    )
                mark_input(beside)
        values = onnx.numpy_helper.to_array(tensor, str(self._folder))
        return values if values.dtype.kind in "iuOUS" else values.astype(np.float32, copy=False)
