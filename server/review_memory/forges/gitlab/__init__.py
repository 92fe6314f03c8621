"""gitlab.com and self-managed GitLab."""
