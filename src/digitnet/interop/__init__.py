"""Models to and from other tools: ONNX files, PyTorch files and stand-alone PyTorch scripts."""
