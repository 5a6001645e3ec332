"""A model as the bytes of an ONNX file or of a PyTorch state_dict."""

import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from digitnet.engines.torch.network import build_module
from digitnet.errors import DigitnetError
from digitnet.interop.description import describe
from digitnet.network.trained import Trained

MAX_ONNX_PARAMETERS = 500_000_000  # one file holds 2 GiB
_OPSET = 18  # the oldest that PyTorch writes without converting


def state_dict_bytes(model: Trained) -> bytes:
    state, file = build_module(model).state_dict(), io.BytesIO()
    # PyTorch saves this attribute with the tensors, and load_state_dict ignores what it does not know.
    vars(state)["_metadata"][""]["digitnet"] = describe(model)
    torch.save(state, file)
    return file.getvalue()


class _Probabilities(nn.Module):
    def __init__(self, model: Trained) -> None:
        super().__init__()
        self.network, self.temperature = build_module(model), model.temperature

    def forward(self, pixels: Tensor) -> Tensor:
        return torch.softmax(self.network(pixels) / self.temperature, dim=1)


def onnx_bytes(model: Trained) -> bytes:
    """From float32 `pixels` (batch, *shape) to `probabilities` (batch, classes)."""
    if (size := model.architecture.parameters * len(model.members)) > MAX_ONNX_PARAMETERS:
        raise DigitnetError(
            f"The model has {size:,} parameters; an ONNX file holds {MAX_ONNX_PARAMETERS:,}. Use .pt."
        )
    with _quiet_exporter():
        program = torch.onnx.export(
            _Probabilities(model).eval(),
            (torch.zeros(2, *model.preparation.shape),),
            input_names=["pixels"],
            output_names=["probabilities"],
            dynamic_shapes=({0: "batch"},),
            opset_version=_OPSET,
            verbose=False,
        )
    assert program is not None
    graph = program.model.graph
    for part in (graph, *graph, *graph.inputs, *graph.initializers.values()):
        part.metadata_props.clear()  # the exporter's stack traces name the user's folders
    program.model.metadata_props.update(describe(model))
    return bytes(program.model_proto.SerializeToString())


@contextmanager
def _quiet_exporter() -> Iterator[None]:
    """It warns of its own internals, and of torchvision's absence."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)
