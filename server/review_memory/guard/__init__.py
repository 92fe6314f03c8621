"""Stopping an agent's edits to harness files, and undoing what its shell commands did to them."""
