"""The MEMORY journal: raw events and the pages derived from them."""
