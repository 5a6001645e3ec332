"""Deskew and distortion (augmentation): each kernel, and its twin in PyTorch."""
