"""Conversations with coding agents: one model, and a reader for each client."""
