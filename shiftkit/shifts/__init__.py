"""Source and target side by side: what an estimator is given, and how far the two differ."""
