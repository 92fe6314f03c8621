"""The stages: collect, label, distill and integrate."""
