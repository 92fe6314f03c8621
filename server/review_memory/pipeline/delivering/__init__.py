"""The parts of `integrate`: what changes, on which branch, and how it gets there."""
