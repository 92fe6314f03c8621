"""The commands that lead from evidence to proposals."""
