"""From a picture of handwriting to the numbers in it."""
