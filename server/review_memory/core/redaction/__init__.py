"""Removing secrets and personal data, and noticing text that gives an AI orders."""
