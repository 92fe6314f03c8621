"""Readers that turn exports and notes into threads."""
