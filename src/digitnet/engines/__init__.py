"""The network's mathematics, twice: fast Numba kernels for the CPU, and plain PyTorch for any device."""
