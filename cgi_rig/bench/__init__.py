"""Measuring a bench: show the stimuli, and hand the light to the estimators."""
