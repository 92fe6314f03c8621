"""The figures that review-memory is held to. `python -m benchmarks` prints them all."""
