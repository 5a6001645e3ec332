"""Replaying training steps as a CUDA graph: one launch in place of many tiny ones."""

import gc
from collections.abc import Callable, Hashable
from typing import Any

import torch
from torch import Tensor


class Replayed:
    """Wraps `step(*tensors, **flags) -> tensor`. Each set of shapes and flags gets a graph of its own.

    The result is overwritten by the next call.
    """

    def __init__(self, step: Callable[..., Tensor]) -> None:
        self._step, self._stream = step, torch.cuda.Stream()  # type: ignore[no-untyped-call]
        self._seen: set[Any] = set()
        self._graphs: dict[Any, tuple[torch.cuda.CUDAGraph, list[Tensor], Tensor]] = {}

    def __call__(self, *tensors: Tensor, **flags: Hashable) -> Tensor:
        key = (tensors[0].shape, *flags.values())
        if key not in self._seen:  # the first call is a real step, and also the warm-up that capture needs
            self._seen.add(key)
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                result = self._step(*tensors, **flags)
            torch.cuda.current_stream().wait_stream(self._stream)
            return result
        if key not in self._graphs:
            graph, inputs = torch.cuda.CUDAGraph(), [tensor.clone() for tensor in tensors]
            gc.collect()  # an earlier run's graph, if it were freed during the capture, would spoil it
            with torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local"):
                result = self._step(*inputs, **flags)
            self._graphs[key] = graph, inputs, result
        graph, inputs, result = self._graphs[key]
        for fixed, tensor in zip(inputs, tensors, strict=True):
            fixed.copy_(tensor)
        graph.replay()
        return result
