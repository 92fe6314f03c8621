"""Live GitHub, GitLab, Gitea and Forgejo."""
