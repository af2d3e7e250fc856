"""The client of topictide."""
