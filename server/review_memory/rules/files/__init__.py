"""Reading and editing the instruction files that agents load."""
