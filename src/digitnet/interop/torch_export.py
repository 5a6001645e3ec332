"""A model as the bytes of a PyTorch state_dict."""

import io

import torch

from digitnet.engines.torch.network import build_module
from digitnet.interop.description import description_of
from digitnet.network.trained import Trained


def state_dict_bytes(model: Trained) -> bytes:
    file = io.BytesIO()
    if model.own and len(model.members) > 1:
        model.own.refuse()
    elif model.own:  # under the module's own names, for its load_state_dict
        state = {name: torch.tensor(tensor) for name, tensor in model.members[0].items()}
    else:
        state = build_module(model).state_dict()
        # PyTorch saves this attribute with the tensors, and load_state_dict ignores what it does not know.
        vars(state)["_metadata"][""]["digitnet"] = description_of(model)
    torch.save(state, file)
    return file.getvalue()
