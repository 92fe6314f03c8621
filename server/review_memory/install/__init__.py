"""Setting up and diagnosing the coding agents that use review-memory."""
