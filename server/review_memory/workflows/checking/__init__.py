"""Checking a change from start to end: choosing it, publishing, a campaign, and trying a proposal."""
