"""The commands that span the whole store."""
