"""Merging a pull request by policy."""
