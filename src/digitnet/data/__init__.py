"""Data sets: reading them, understanding them and distorting them."""
