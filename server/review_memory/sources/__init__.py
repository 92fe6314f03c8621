"""Readers that turn exports, notes and transcripts into threads."""
