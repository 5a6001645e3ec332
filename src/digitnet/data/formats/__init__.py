"""Readers: each turns one kind of file into arrays, and leaves their meaning to the modules above."""
