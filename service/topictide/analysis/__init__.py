"""Rankings, trends and intervals, drawn from counts."""
