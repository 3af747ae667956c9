"""From open devices and patterns to a run file."""
