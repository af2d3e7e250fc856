"""The commands that change a state. While a service runs on it, they need --server."""

from typing import TYPE_CHECKING, Annotated

import typer

from topictide.cli.options import FIELDS, TARGET, Json, TopicId, with_settings
from topictide.cli.output import counted, show, show_json, show_table

if TYPE_CHECKING:
    from topictide.settings import Settings


@with_settings(*TARGET)
def label(
    settings: "Settings",
    topic_id: TopicId,
    label: Annotated[str, typer.Argument(help='The label; "" brings back the automatic one.')],
) -> None:
    """Name a topic. A named topic is never retired."""
    from topictide.cli.target import connect

    with connect(settings, write=True) as target:
        show(f"Topic {topic_id} is now labelled: {target.label(topic_id, label).label}")


@with_settings(*TARGET)
def pin(
    settings: "Settings",
    topic_id: TopicId,
    off: Annotated[bool, typer.Option("--off", help="Remove the pin.")] = False,
) -> None:
    """Keep a topic from being retired."""
    from topictide.cli.target import connect

    with connect(settings, write=True) as target:
        pinned = target.pin(topic_id, not off).pinned
        show(f"Topic {topic_id} is {'pinned' if pinned else 'not pinned'}.")


@with_settings(*TARGET)
def stop_words(
    settings: "Settings",
    words: Annotated[list[str], typer.Argument(metavar="WORD...", help="The words, in any case.")],
) -> None:
    """Remove words from the model, and keep them out."""
    from topictide.cli.target import connect

    parts = [part.strip() for word in words for part in word.split(",") if part.strip()]
    with connect(settings, write=True) as target:
        show(f"Your stop words: {', '.join(target.add_stop_words(*parts))}")


@with_settings(*TARGET, FIELDS)
def rejects(
    settings: "Settings",
    replay: Annotated[
        bool, typer.Option("--replay", help="Send them through the decoder again.")
    ] = False,
    as_json: Json = False,
) -> None:
    """List the rejected records, or replay them. --json includes the records themselves."""
    from topictide.cli.target import connect

    with connect(settings, write=replay) as target:
        if replay:
            count = target.replay_rejects()
            if as_json:
                return show_json({"replayed": count})
            return show(f"Replayed {counted(count, 'record')}. Any still bad are rejected anew.")
        if as_json:
            return show_json(target.rejects())
        rows = [(each.origin, each.reason, each.detail) for each in target.rejects()]
    return show_table(["Origin", "Reason", "Detail"], rows) if rows else show("No rejects.")


@with_settings(*TARGET)
def forget(
    settings: "Settings",
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="The documents' ids.")],
) -> None:
    """Erase the stored text of documents."""
    from topictide.cli.target import connect

    with connect(settings, write=True) as target:
        show(f"Erased {counted(target.forget(*ids), 'stored text')}.")
