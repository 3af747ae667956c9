"""Other people's files in, and ours out."""
