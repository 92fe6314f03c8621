"""Checks that a scheduler starts, over every open pull request."""
