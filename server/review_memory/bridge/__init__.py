"""The door for editor plugins and hooks, over stdio."""
