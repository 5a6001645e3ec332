"""Deskew and distortion (augmentation)."""
