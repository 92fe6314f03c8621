"""The parts of label: what a labeller is shown, the offline labeller, and a person's corrections."""
