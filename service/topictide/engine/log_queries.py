"""Listing events and rejects."""

import json

from topictide.engine.past import Past
from topictide.engine.requests import page_size, page_start
from topictide.engine.timestamps import moment_in, stamp
from topictide.storage.history import FOREVER
from topictide_client.v1 import topic_service_pb2 as pb

_KINDS = {
    "birth": pb.EVENT_KIND_BIRTH,
    "burst": pb.EVENT_KIND_BURST,
    "retirement": pb.EVENT_KIND_RETIREMENT,
}
_REJECT_BYTES_A_PAGE = 2 << 20


def list_events(past: Past, request: pb.ListEventsRequest) -> pb.ListEventsResponse:
    since, until, size = (
        moment_in(request, "since"),
        moment_in(request, "until"),
        page_size(request),
    )
    rows = past.history.select(
        "event_id, kind, topic_id, slice, words, documents, related_topic_id",
        "events",
        """event_id >= :first AND kind != 'added' AND slice >= :earliest AND slice < :latest
            AND coalesce(:topic, topic_id) = topic_id""",
        "ORDER BY event_id LIMIT :most",
        first=page_start(request) or min(request.after_event_id + 1, FOREVER),
        earliest=-FOREVER if since is None else past.snapshot.calendar.bounds(since)[0],
        latest=FOREVER if until is None else until,
        topic=request.topic_id if request.HasField("topic_id") else None,
        most=size + 1,
    ).fetchall()
    return pb.ListEventsResponse(
        events=[
            pb.Event(
                event_id=event_id,
                kind=_KINDS[kind],
                topic_id=topic_id,
                slice_start=stamp(start),
                words=json.loads(words),
                documents=documents,
                related_topic_id=related,
            )
            for event_id, kind, topic_id, start, words, documents, related in rows[:size]
        ],
        next_page_token=str(rows[size][0]) if len(rows) > size else "",
    )


def list_rejects(past: Past, request: pb.ListRejectsRequest) -> pb.ListRejectsResponse:
    response, room = pb.ListRejectsResponse(), _REJECT_BYTES_A_PAGE
    for reject_id, origin, reason, detail, payload, stored_at in past.history.select(
        "reject_id, origin, reason, detail, payload, stored_at",
        "rejects",
        "reject_id >= :first",
        "ORDER BY reject_id",
        first=page_start(request) or 0,
    ):
        if room <= 0 or len(response.rejects) == page_size(request):
            response.next_page_token = str(reject_id)
            break
        room -= response.rejects.add(
            reject_id=reject_id,
            origin=origin,
            reason=reason,
            detail=detail,
            payload=payload,
            time=stamp(stored_at),
        ).ByteSize()
    return response
