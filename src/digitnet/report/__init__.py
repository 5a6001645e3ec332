"""All drawing: the figures, and the pages made of them."""
