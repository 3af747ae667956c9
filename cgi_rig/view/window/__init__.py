"""The live window. It runs in a process of its own, and only ever reads the run file."""
