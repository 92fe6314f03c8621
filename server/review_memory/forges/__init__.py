"""Live GitHub and GitLab."""
