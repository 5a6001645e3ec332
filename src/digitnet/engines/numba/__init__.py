"""The CPU engine.

Start with `layer` (forward and backward), `loss` and `optimizer`: each formula stands there once.
`layout` says how the numbers are stored, `products` and `batch` move them, `run` orders the work,
and `sharing`, `buffers` and `engine` are the Python side.
"""
