"""Text to tokens, and the growing, bounded vocabulary."""
