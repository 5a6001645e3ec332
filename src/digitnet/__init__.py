"""Fully connected networks for handwritten digits."""
