"""A model as the bytes of a PyTorch state_dict."""

import io

import torch

from digitnet.engines.torch.network import build_module
from digitnet.interop.description import describe
from digitnet.network.trained import Trained


def state_dict_bytes(model: Trained) -> bytes:
    state, file = build_module(model).state_dict(), io.BytesIO()
    # PyTorch saves this attribute with the tensors, and load_state_dict ignores what it does not know.
    vars(state)["_metadata"][""]["digitnet"] = describe(model)
    torch.save(state, file)
    return file.getvalue()
