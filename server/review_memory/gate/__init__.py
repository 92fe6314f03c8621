"""A person's consent, and the guard on harness files."""
