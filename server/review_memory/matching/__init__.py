"""Grouping lessons and comparing rules by their text."""
