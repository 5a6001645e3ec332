"""The local web page: draw a digit, watch a network train, and read a photo."""
