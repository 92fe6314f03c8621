"""Life after approval: recall, impact, ageing and verification."""
