"""What to show next, and the frames that show it."""
