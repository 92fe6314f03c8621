"""The commands that propose, decide and deliver."""
