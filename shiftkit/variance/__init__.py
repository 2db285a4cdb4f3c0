"""The one engine behind every standard error, interval and p-value. Start with `engine.py`."""
