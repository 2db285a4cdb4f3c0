"""Outcome models: any learner, cross-fitted, to correct what the weights leave."""
