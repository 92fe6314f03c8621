"""Whether a model is good enough to review, judged on made-up changes whose faults are known."""
