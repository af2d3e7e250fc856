"""Errors meant for users. A message gives the cause and the way out, never a document's text."""


class TopictideError(Exception):
    """An error whose message is safe and useful to show."""


class InvalidInputError(TopictideError):
    """A request, setting or file is wrong, or past a limit."""


class NotFoundError(TopictideError):
    """The topic, slice, word, version or state does not exist."""


class NotReadyError(TopictideError):
    """Nothing has been learned yet."""


class StateError(TopictideError):
    """The state cannot be used as asked: it is locked, damaged, newer, or has other options."""


class OverloadedError(TopictideError):
    """There is no room now, in a queue or on the disk; a later try may work."""
