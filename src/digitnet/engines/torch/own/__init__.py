"""The user's own module, loss and optimiser. They run eagerly, as they are written."""
