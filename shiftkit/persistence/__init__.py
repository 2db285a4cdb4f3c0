"""Model files: the formats, the migration from one to the next, and what a file is trusted to hold."""
