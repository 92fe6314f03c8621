"""From labelled lessons to proposals: grouping, what is already known, and keeping proposals in step."""
