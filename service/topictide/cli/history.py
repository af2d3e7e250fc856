"""The commands that follow topics and words through time."""

from typing import TYPE_CHECKING, Annotated

import typer

from topictide.cli.moments import Clock
from topictide.cli.options import (
    TARGET,
    AsKnownThen,
    Json,
    OneTopic,
    Since,
    TopicId,
    Until,
    Words,
    time_flag,
    with_settings,
)
from topictide.cli.output import plain, show, show_json, show_table, sparkline
from topictide.cli.topics import words_of
from topictide.errors import InvalidInputError

if TYPE_CHECKING:
    from topictide.settings import Settings
    from topictide_client.v1 import topic_service_pb2 as pb

_BAR_WIDTH = 30
_TOPICS_A_SLICE = 5


@with_settings(*TARGET)
def events(
    settings: "Settings",
    topic: OneTopic = None,
    since: Since = None,
    until: Until = None,
    after: Annotated[
        int, typer.Option(min=0, max=2**63 - 1, metavar="ID", help="Only events past this id.")
    ] = 0,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Wait for more. With --json, one a line.")
    ] = False,
    as_json: Json = False,
) -> None:
    """List the births, bursts and retirements of topics."""
    from topictide.cli.target import connect

    if follow and (until or not settings.server):
        raise InvalidInputError("--follow needs --server HOST:PORT, and takes no --until.")
    with connect(settings) as target:
        clock = target.clock
        span = {"since": clock.read(since), "until": clock.read(until)}
        past = target.events(after=after, topic_id=topic, **span)
        if as_json and not follow:
            return show_json(past)
        if not (past or follow):
            return show("No events.")

        def show_event(event: "pb.Event") -> None:
            show_json(event, indent=None) if as_json else show(event_line(event, clock))

        for event in past:
            show_event(event)
        cursor = past[-1].event_id if past else after
        for event in target.watch(cursor) if follow else ():
            # The stream has no filters, and only the service knows where `since`'s slice starts.
            for wanted in target.events(after=event.event_id - 1, topic_id=topic, **span)[:1]:
                if wanted.event_id == event.event_id:
                    show_event(event)
    return None


def event_line(event: "pb.Event", clock: Clock) -> str:
    related = f" (see topic {event.related_topic_id})" if event.HasField("related_topic_id") else ""
    return (
        f"{clock.write(event.slice_start)}  {plain(event)['kind']:<10}"
        f"  topic {event.topic_id:<4} {' '.join(event.words)}{related}"
    )


@with_settings(*TARGET)
def slices(
    settings: "Settings", since: Since = None, until: Until = None, as_json: Json = False
) -> None:
    """List the slices of time, with their largest topics."""
    from topictide.cli.target import connect

    with connect(settings) as target:
        clock = target.clock
        found = target.slices(since=clock.read(since), until=clock.read(until))
    if as_json:
        return show_json(found)
    rows = []
    for each in found:
        largest = sorted(zip(each.shares, each.topic_ids, strict=True), reverse=True)
        shares = ", ".join(f"{topic} ({share:.0%})" for share, topic in largest[:_TOPICS_A_SLICE])
        rows.append((_name(each, clock), f"{each.documents:,}", shares))
    return show_table(["Slice", ">Documents", "Largest topics"], rows)


@with_settings(*TARGET)
def timeline(
    settings: "Settings",
    topic_id: TopicId,
    since: Since = None,
    until: Until = None,
    as_json: Json = False,
) -> None:
    """Show a topic's share of each slice."""
    from topictide.cli.target import connect

    with connect(settings) as target:
        clock = target.clock
        points = target.timeline(topic_id, since=clock.read(since), until=clock.read(until))
    if as_json:
        return show_json(points)
    top = max((point.share for point in points), default=0) or 1
    rows = [
        (
            _name(point.slice, clock),
            f"{point.slice.documents:,}",
            f"{point.share:.1%}",
            f"{point.low:.1%} to {point.high:.1%}",
            "█" * round(point.share / top * _BAR_WIDTH),
        )
        for point in points
    ]
    return show_table(["Slice", ">Documents", ">Share", ">95% interval", ""], rows)


@with_settings(*TARGET)
def word(
    settings: "Settings",
    word: Annotated[str, typer.Argument(help="The word, in any case.")],
    topic: OneTopic = None,
    since: Since = None,
    until: Until = None,
    as_known_then: AsKnownThen = False,
    as_json: Json = False,
) -> None:
    """Follow a word across the topics that use it, or slice by slice within one."""
    from topictide.cli.target import connect

    with connect(settings) as target:
        clock = target.clock
        found = target.word_path(
            word,
            topic_id=topic,
            since=clock.read(since),
            until=clock.read(until),
            as_known_then=as_known_then,
        )
        if as_json:
            return show_json(found)
        labels = {each.topic_id: each.label for each in target.topics(include_retired=True)}
    names = [_name(each, clock) for each in found.slices]
    if not (names and found.paths):
        return show("The word has no uses in these slices.")
    if topic is None:
        return show_table(
            [">Topic", ">Uses", f"{names[0]} to {names[-1]}", "Label"],
            [
                (p.topic_id, f"{sum(p.counts):,.0f}", sparkline(p.counts, 40), labels[p.topic_id])
                for p in found.paths
            ],
        )
    path = found.paths[0]
    columns = zip(names, path.counts, path.probabilities, path.lows, path.highs, strict=True)
    return show_table(
        ["Slice", ">Uses", ">Probability", ">95% interval"],
        [
            (name, f"{uses:,.0f}", f"{probability:.2%}", f"{low:.2%} to {high:.2%}")
            for name, uses, probability, low, high in columns
        ],
    )


@with_settings(*TARGET)
def changes(
    settings: "Settings",
    before: Annotated[str | None, time_flag("In the first slice. Default: the one before")] = None,
    after: Annotated[str | None, time_flag("In the second slice. Default: the newest")] = None,
    words: Words = 4,
    as_json: Json = False,
) -> None:
    """Show what changed between two slices, the largest change first."""
    from topictide.cli.target import connect

    with connect(settings) as target:
        clock = target.clock
        found = target.compare(clock.read(before), clock.read(after), words=words)
    if as_json:
        return show_json(found)
    rows = [
        (
            change.topic.topic_id,
            change.topic.label,
            f"{change.share_before:.1%}",
            f"{change.share_after:.1%}",
            " ".join(words_of(change.rising)),
            " ".join(words_of(change.falling)),
        )
        for change in found.changes
    ]
    first, second = (f">{clock.write(each.start)}" for each in (found.before, found.after))
    return show_table([">Topic", "Label", first, second, "Rising", "Falling"], rows)


def _name(found: "pb.Slice", clock: Clock) -> str:
    return clock.write(found.start) + (" (open)" if found.open else "")
