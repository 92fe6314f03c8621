"""Bringing evidence into the inbox, from files, forges and conversations."""
