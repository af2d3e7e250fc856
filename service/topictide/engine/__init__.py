"""The one writer and the one read API."""
