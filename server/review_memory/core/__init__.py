"""What every feature stands on: records, the store, git, settings, redaction and word matching."""
