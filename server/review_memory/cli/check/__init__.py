"""The command that reviews a change."""
