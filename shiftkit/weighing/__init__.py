"""`weigh`: from a problem to checked weights."""
