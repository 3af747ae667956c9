"""The measurement model, and what is wrong with the readings by it."""
