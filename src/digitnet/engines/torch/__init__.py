"""The PyTorch engine: for GPUs and torchrun, and the oracle that the Numba engine is tested against."""
