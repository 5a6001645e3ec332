"""This process's place among those that torchrun started. Alone, it is the first of one."""

import os


def process_count() -> int:
    return int(os.environ.get("WORLD_SIZE", 1)) if "LOCAL_RANK" in os.environ else 1


def is_first_process() -> bool:
    """The one that prints and saves."""
    return process_count() == 1 or os.environ["RANK"] == "0"


def any_process(flag: bool) -> bool:
    """Whether any process says yes. All must ask at the same point."""
    if process_count() == 1:
        return flag
    import torch
    import torch.distributed as distributed

    device = f"cuda:{os.environ['LOCAL_RANK']}" if distributed.get_backend() == "nccl" else "cpu"
    votes = torch.tensor(int(flag), device=device)
    distributed.all_reduce(votes)
    return bool(votes)
