"""Ways to find the importance of a row."""
