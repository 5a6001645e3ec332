"""Stage 4: bringing each sample to an input format, which training data decides first."""
