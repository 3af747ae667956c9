"""The one way in which cgi-rig starts another process."""
