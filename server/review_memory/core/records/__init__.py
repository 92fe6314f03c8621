"""Frozen records, the taxonomy and the lifecycle. Nothing here does I/O."""
