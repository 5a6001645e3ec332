"""Find tables and read their cells: trace the rules, join them into grids, straighten, read."""
