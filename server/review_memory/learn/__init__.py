"""From evidence to proposals: label, group and distill."""
