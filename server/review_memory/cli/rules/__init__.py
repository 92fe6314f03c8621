"""The commands that put rules to work."""
