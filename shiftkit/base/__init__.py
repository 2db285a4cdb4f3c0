"""Errors, arrays, limits and text: what every other part uses."""
