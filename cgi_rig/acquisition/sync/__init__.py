"""The synchronizer: from the schedule, the flip times and the trace to checked readings."""
