"""Ways to turn a learner and weights into a predictor."""
