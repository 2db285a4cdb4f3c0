"""Weights from published figures (Bertail, Clémençon, Guyonvarch and Noiry)."""
