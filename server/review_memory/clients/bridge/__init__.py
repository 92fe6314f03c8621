"""What the OpenCode plugin asks, over stdio."""
