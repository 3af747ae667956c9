"""The methods that papers compare with. Each tunes itself, so that none is a straw man."""
