"""The threads of a run: one shows frames, one reads the detector, and one records."""
