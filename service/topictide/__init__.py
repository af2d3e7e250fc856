"""topictide learns topics from a stream and follows them through time."""
