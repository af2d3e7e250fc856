"""The HTTP server, on a thread of its own."""

import asyncio
import socket
import threading
from collections.abc import Callable
from typing import Self

import uvicorn
from prometheus_client import CollectorRegistry
from starlette.applications import Starlette
from uvicorn.protocols.http.h11_impl import H11Protocol

from topictide.access import Access, server_tls
from topictide.address import Address
from topictide.engine.editor import Editor
from topictide.engine.reader import Reader
from topictide.web.app import HEALTH_PATHS, Phase, create_app
from topictide.web.guard import Guard
from topictide.web.metrics import EngineCollector


class _Protocol(H11Protocol):
    """Tells the app whether the client has a verified certificate, so that health needs none."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self.app_state = {"certified": bool(transport.get_extra_info("peercert"))}
        super().connection_made(transport)


class WebServer:
    """Listens from its making, and answers within `with`."""

    def __init__(
        self,
        reader: Reader,
        registry: CollectorRegistry,
        phase: Callable[[], Phase],
        editor: Editor | None = None,
        only_probes: bool = False,
    ) -> None:
        settings = reader.settings
        wanted = Address.parse(settings.http)
        tls = server_tls(settings)
        self.access = Access(settings, wanted)
        registry.register(EngineCollector(reader))
        app = create_app(reader, registry, phase, editor)
        if only_probes:  # a scoring worker has no history to show
            paths = (*HEALTH_PATHS, "/metrics")
            app = Starlette(routes=[r for r in app.routes if getattr(r, "path", "") in paths])
        config = uvicorn.Config(
            Guard(app, self.access, settings, HEALTH_PATHS),
            http=_Protocol,
            loop="asyncio",
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,  # it would hold the sign-in link
            proxy_headers=False,
            server_header=False,
            limit_concurrency=1024,
            timeout_graceful_shutdown=2,
            ssl_context_factory=(lambda *_: tls) if tls else None,
        )
        self._server = uvicorn.Server(config)
        listener = wanted.listen("--http")
        # Or a small answer's body waits 40 ms for its head to be acknowledged. Connections inherit
        # this; asyncio sets it only on sockets that name their protocol.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.address = wanted._replace(port=listener.getsockname()[1])
        self._thread = threading.Thread(target=self._server.run, args=([listener],), name="http")

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._server.should_exit = True
        self._thread.join()
