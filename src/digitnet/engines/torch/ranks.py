"""The processes that torchrun starts, which train one network together."""

import atexit

import torch
import torch.distributed as distributed
from torch import Tensor, nn


def connect(device: torch.device) -> None:
    if not distributed.is_initialized():
        nccl = device.type == "cuda" and distributed.is_nccl_available()  # Windows has none
        distributed.init_process_group("nccl" if nccl else "gloo")
        atexit.register(distributed.destroy_process_group)


def join(network: nn.Module, device: torch.device) -> nn.Module:
    """The network, with its gradients averaged over all processes."""
    connect(device)
    joined = nn.parallel.DistributedDataParallel(network)
    joined.broadcast_buffers = False  # `pool` does it. As an argument, its name differs between releases.
    return joined


def add_gradients(parameters: list[nn.Parameter]) -> None:
    """Over all processes. Unlike `join`, it lets a module skip any parameter in any step."""
    used = parameters[0].new_tensor([parameter.grad is not None for parameter in parameters])
    gradients = [torch.zeros_like(part) if part.grad is None else part.grad for part in parameters]
    flat = torch.cat([used, *(gradient.ravel() for gradient in gradients)])
    distributed.all_reduce(flat)
    used, *totals = flat.split([len(used), *(part.numel() for part in parameters)])  # type: ignore[no-untyped-call]
    for parameter, gradient, total, users in zip(parameters, gradients, totals, used.tolist(), strict=True):
        parameter.grad = gradient.copy_(total.view(parameter.shape)) if users else None


def own_rows(start: int, stop: int) -> tuple[slice, int]:
    """This process's rows of a batch, and the number of parts that the batch was cut into.

    A batch too small to give each process the two rows that BatchNorm needs is done whole by all.
    """
    size, rank = distributed.get_world_size(), distributed.get_rank()
    return (slice(start, stop), 1) if stop - start < 2 * size else (slice(start + rank, stop, size), size)


def pool(network: nn.Module, results: Tensor) -> None:
    """Gather every row's results, and give all processes the first one's BatchNorm statistics."""
    distributed.all_reduce(results, distributed.ReduceOp.MAX)  # rows that a process did not do are lowest
    for buffer in network.buffers():
        distributed.broadcast(buffer, 0)
