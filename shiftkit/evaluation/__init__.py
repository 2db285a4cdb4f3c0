"""Means, losses and comparisons in the target, with intervals."""
