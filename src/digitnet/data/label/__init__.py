"""Stage 3: which values are samples, and the class of each."""
