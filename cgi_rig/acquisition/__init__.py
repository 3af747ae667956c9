"""From a rig file and patterns to a run file."""
