"""Checks and paging that requests share."""

import re
from typing import Any

from topictide import limits
from topictide.errors import InvalidInputError
from topictide_client.v1 import topic_service_pb2 as pb

_PAGE, _LARGEST_PAGE = 1000, 10_000
_WORDS, _MOST_WORDS = 10, 1000
_WORDS_A_PAGE = 50_000  # keeps a page under gRPC's default limit of 4 MB


def check_count(count: int, what: str) -> None:
    if count > limits.DOCUMENTS_PER_REQUEST:
        raise InvalidInputError(
            f"A request holds at most {limits.DOCUMENTS_PER_REQUEST:,} {what}. Split it."
        )


def page_size(request: Any, words_an_item: int = 1) -> int:
    return min(
        int(request.page_size) or _PAGE, _LARGEST_PAGE, max(1, _WORDS_A_PAGE // words_an_item)
    )


def page_start(request: Any) -> int | None:
    """The number that a page token holds: the key of the page's first item."""
    if not request.page_token:
        return None
    if not re.fullmatch(r"-?[0-9]{1,12}", request.page_token):
        raise InvalidInputError("The page_token is not one that this call returned.")
    return int(request.page_token)


def word_count(request: Any) -> int:
    return min(int(request.words) or _WORDS, _MOST_WORDS)


def in_hindsight(request: Any) -> bool:
    return bool(request.perspective != pb.PERSPECTIVE_AS_KNOWN_THEN)
