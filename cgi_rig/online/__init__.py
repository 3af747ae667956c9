"""Reconstruction while a run is being recorded, in a process that the run never waits for."""
