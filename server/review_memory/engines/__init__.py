"""Who judges a packet, and the loop that hands packets out."""
