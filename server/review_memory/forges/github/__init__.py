"""github.com, GitHub Enterprise Server and data residency."""
