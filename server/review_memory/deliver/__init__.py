"""Getting an approved change into the repository: plan, commit, branch and pull request."""
