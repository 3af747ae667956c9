"""What a bench is made of: the rig file, its calibration, and opening its devices."""
