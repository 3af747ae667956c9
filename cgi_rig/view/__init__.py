"""Showing images: in the terminal, in files and in figures."""
