"""From confirmed tracks to what an operator sees."""
