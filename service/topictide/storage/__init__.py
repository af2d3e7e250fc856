"""The state directory: one SQLite database and its checkpoints."""
