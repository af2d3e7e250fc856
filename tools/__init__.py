"""Tools for working on topictide. They are not part of the wheel."""
