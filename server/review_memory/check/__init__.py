"""Reviewing a change against the approved rules."""
