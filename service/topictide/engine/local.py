"""The client's methods on a state in this process, with no channel."""

import os
from collections.abc import AsyncGenerator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from topictide.cores import in_order, usable_cores
from topictide.document import Document
from topictide.engine.messages import document_from
from topictide.engine.methods import EDITS, engine_name
from topictide.errors import StateError
from topictide.settings import Settings
from topictide_client.calls import BlockingCalls
from topictide_client.inputs import Documents, Moment, each_of, message_of, stamp
from topictide_client.v1 import topic_service_pb2 as pb

if TYPE_CHECKING:
    from topictide.engine.engine import Engine
    from topictide.engine.reader import Reader

_DOCUMENTS_A_TASK = 2000


class LocalClient(BlockingCalls):
    """Threads may share it. A failed call raises a `TopictideError`. Edits need the engine."""

    def __init__(self, reader: "Reader", engine: "Engine | None" = None) -> None:
        self.reader, self.settings = reader, reader.settings
        self._engine = engine
        self._owned = ExitStack()

    def call(self, method: str, request: Any) -> Any:
        """Make any unary call, by its name in the contract."""
        if method not in EDITS:
            return getattr(self.reader, engine_name(method))(request)
        if not self._engine:
            raise StateError(
                "A state opened in-process is read-only. Change it with the command line, or"
                " through a Client of its service."
            )
        return getattr(self._engine.editor, engine_name(method))(request)

    def pyldavis(self, *, modality: str = "", **options: Any) -> Any:
        """The live model, prepared by pyLDAvis. `options` go to `pyLDAvis.prepare`."""
        from topictide.engine import ldavis

        return ldavis.prepare(ldavis.arrays(self.reader, modality), **options)

    def close(self) -> None:
        self._owned.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def _ask(self, method: str, request: Any) -> Any:
        return self.call(method, request)

    async def _answers(self, method: str, request: Any) -> AsyncGenerator[Any, None]:
        if method != "StreamInfer":
            raise StateError("A saved state gets no new events to watch. Use events().")
        for each in request:
            yield pb.StreamInferResponse(response=self.call("Infer", each.request))

    async def _weights(
        self, documents: Documents, at: Moment | None, as_known_then: bool
    ) -> tuple[Any, Any]:
        """Straight from the kernel's arrays, on every core: no message is made."""
        import numpy as np

        moment = stamp(at)
        view = moment.seconds if moment else None, as_known_then
        tasks, cores = _tasks(documents), self.settings.threads or usable_cores()
        done = [self.reader.mixtures(next(tasks, []), *view)]  # builds a past slice's topics once
        with ThreadPoolExecutor(cores) as threads:
            done += in_order(lambda task: self.reader.mixtures(task, *view), tasks, threads, cores)
        return np.concatenate([each.weights for each in done]), done[0].topic_ids


def open_state(state: "str | os.PathLike[str]") -> LocalClient:
    from topictide.engine.reader import open_reader

    owned = ExitStack()
    client = LocalClient(owned.enter_context(open_reader(Settings(state=Path(state).expanduser()))))
    client._owned = owned
    return client


def _tasks(documents: Documents) -> Iterator[list[Document]]:
    singles = (
        Document(each) if isinstance(each, str) else document_from(message_of(each))
        for each in each_of(documents)
    )
    return iter(lambda: list(islice(singles, _DOCUMENTS_A_TASK)), [])
