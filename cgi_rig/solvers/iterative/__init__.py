"""`learned` and `vmp`: a step towards the readings and a step towards the prior, in turn."""
