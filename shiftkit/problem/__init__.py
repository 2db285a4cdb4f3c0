"""A user's arguments, checked once."""
