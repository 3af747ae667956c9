"""What images are like: a trained denoiser, and a dictionary of patches."""
