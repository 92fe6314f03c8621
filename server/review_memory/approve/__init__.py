"""The gate: a card, and a person's answer to it."""
