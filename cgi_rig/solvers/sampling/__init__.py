"""The spike-and-slab samplers, `gibbs` and `cluss`, which differ only in their support prior."""
