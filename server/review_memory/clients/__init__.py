"""The door for coding agents: setting each up, and answering its hooks or plugin."""
