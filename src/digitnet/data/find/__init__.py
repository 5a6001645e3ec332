"""Stage 1: which files hold which split, and which hold its labels."""
