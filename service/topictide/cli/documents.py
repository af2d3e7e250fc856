"""The commands that take documents in, or write files out."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from topictide.cli.options import (
    FIELDS,
    STATE,
    TARGET,
    ZONE,
    AsKnownThen,
    At,
    Json,
    Since,
    Until,
    with_settings,
)
from topictide.cli.output import counted, show, show_json, show_table, warn
from topictide.errors import InvalidInputError

if TYPE_CHECKING:
    from topictide.settings import Settings

Input = Annotated[
    Path, typer.Argument(metavar="PATH", help="A file or folder; - is standard input.")
]


@with_settings(*TARGET)
def mixture(
    settings: "Settings",
    text: Annotated[list[str], typer.Argument(metavar="TEXT...", help="The text.")],
    top: Annotated[int, typer.Option(min=1, max=2000, metavar="N", help="Topics to show.")] = 5,
    at: At = None,
    as_known_then: AsKnownThen = False,
    as_json: Json = False,
) -> None:
    """Show what one text is about."""
    from topictide.cli.target import connect

    with connect(settings) as target:
        moment = target.clock.read(at)
        answer = target.infer(
            " ".join(text), top_n=top, min_weight=0.01, at=moment, as_known_then=as_known_then
        )
        found = answer.results[0]
        if as_json:
            return show_json(found)
        if not found.known_tokens:
            return show("The model knows none of these words.")
        topics = [
            target.topic(topic_id, at=moment, as_known_then=as_known_then).topic
            for topic_id in found.topic_ids
        ]
    rows = [
        (topic.topic_id, f"{weight:.0%}", topic.label)
        for topic, weight in zip(topics, found.weights, strict=True)
    ]
    return show_table([">Topic", ">Weight", "Label"], rows)


@with_settings(*TARGET, FIELDS, ZONE)
def infer(
    settings: "Settings",
    path: Input,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="OUT.csv", help="- is standard output.")
    ] = Path("-"),
    at: At = None,
) -> None:
    """Write each document's topic weights as a row of CSV."""
    from topictide.cli.files import Records, replacing
    from topictide.cli.target import connect
    from topictide.cli.weights import write_weights

    if output.exists() and path.exists() and output.samefile(path):
        raise InvalidInputError("--output names the input, which would be lost. Use another name.")
    with connect(settings) as target, replacing(output) as stream:
        records = Records(path, target.settings)
        unknown = write_weights(target, records.batches(), target.clock.read(at), stream)
    notes = f" {counted(unknown, 'document')} had no known words: all weights are 0." * bool(
        unknown
    )
    warn(f"Wrote {counted(records.documents, 'row')}.{records.note_on_rejects()}{notes}")


@with_settings(*TARGET, FIELDS, ZONE)
def ingest(settings: "Settings", path: Input) -> None:
    """Send a file's documents to a running service."""
    from topictide.cli.files import Records
    from topictide.cli.target import connect
    from topictide.engine.messages import message_from

    if not settings.server:
        raise InvalidInputError("ingest needs --server HOST:PORT. With no service, use `fit`.")
    with connect(settings) as target:
        target.status()  # a wrong address fails at once, and not after the retries
        records = Records(path, settings)
        for batch in records.batches():
            target.ingest(map(message_from, batch))
    show(f"Sent {counted(records.documents, 'document')}.{records.note_on_rejects()}")


@with_settings(STATE)
def export(
    settings: "Settings",
    output: Annotated[Path, typer.Argument(metavar="OUT.npz", help="The file to write.")],
    all_slices: Annotated[
        bool, typer.Option("--all-slices", help="Every slice's topics, and not the live model.")
    ] = False,
    since: Since = None,
    until: Until = None,
    as_known_then: AsKnownThen = False,
) -> None:
    """Write the vocabulary and each topic's word probabilities, for NumPy."""
    import numpy as np

    from topictide.cli.files import replacing
    from topictide.cli.moments import Clock
    from topictide.engine.reader import open_reader

    if (since or until or as_known_then) and not all_slices:
        raise InvalidInputError("--since, --until and --as-known-then need --all-slices.")
    with open_reader(settings) as reader, replacing(output) as stream:
        clock = Clock(reader.settings.timezone)
        arrays = reader.export(
            all_slices, clock.seconds(since), clock.seconds(until), as_known_then
        )
        np.savez(stream, allow_pickle=False, **arrays)
    shape = " x ".join(f"{size:,}" for size in arrays["topic_word"].shape)
    warn(f"Wrote {output}, whose topic_word is {shape}.")
