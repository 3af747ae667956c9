"""Comparisons: every solver on every case of a plan, to a table and plots."""
