"""A check on one pull request: reading its diff, publishing the result, and recording what people made of it."""
