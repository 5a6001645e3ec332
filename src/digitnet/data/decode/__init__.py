"""Stage 2: from files and Python objects to arrays and tables, whose meaning is left to later stages."""
