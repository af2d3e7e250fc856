"""The threaded gRPC server, with health and reflection."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Self

import grpc
from google.protobuf.message_factory import GetMessageClass
from grpc_health.v1 import health, health_pb2
from grpc_reflection.v1alpha import reflection, reflection_pb2
from prometheus_client import CollectorRegistry

from topictide import limits
from topictide.access import Access, Right, server_tls
from topictide.address import Address
from topictide.cores import usable_cores
from topictide.engine.editor import Editor
from topictide.engine.methods import EDITS, SERVICE, engine_name, right_for
from topictide.engine.reader import Reader
from topictide.errors import InvalidInputError, StateError
from topictide.rpc.gate import Gate, RefusedError, check_wanted, only
from topictide.rpc.turns import Turns
from topictide.settings import Settings
from topictide_client.v1 import topic_service_pb2 as pb

INGESTION = "topictide.ingestion"  # a health service that is SERVING while there are no problems

_BACKLOG = 3000  # calls of one method that wait to be accepted; gRPC cancels any more
_OPTIONS = [
    ("grpc.server.max_pending_requests", _BACKLOG),  # or it cancels at random from 1,000 on
    ("grpc.server.max_pending_requests_hard_limit", _BACKLOG),
    ("grpc.so_reuseport", 0),  # or two services would silently share a port
    ("grpc.max_receive_message_length", limits.MESSAGE_BYTES),
    ("grpc.http2.bdp_probe", 0),  # or each call may send megabytes before it is admitted
    ("grpc.keepalive_time_ms", 60_000),  # a vanished caller's stream gives up its place
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.http2.min_ping_interval_without_data_ms", 10_000),  # callers may ping, too
]
_GRACE_SECONDS = 2


class RpcServer:
    """Listens from its making, and answers within `with`. Health waits for `report`.

    With no editor it is a replica's.
    """

    def __init__(self, reader: Reader, registry: CollectorRegistry, editor: Editor | None) -> None:
        settings = reader.settings
        wanted = Address.parse(settings.grpc)
        self.access = Access(settings, wanted)
        self._reader, self._editor = reader, editor
        self._has_snapshot = editor is not None
        self._closing = threading.Event()
        self._turns = Turns(max(2, settings.threads or usable_cores()))
        self._threads = ThreadPoolExecutor(2 * settings.max_calls, "rpc")
        self._health_threads = ThreadPoolExecutor(4, "health")
        self._health = health.HealthServicer()
        self.report(ready=False, ingesting=False)
        gate = Gate(self.access, settings.max_calls, self._turns, registry)
        self._server = grpc.server(self._threads, interceptors=[gate], options=_OPTIONS)
        services = {
            SERVICE.full_name: {
                method.name: self._handler(gate, method) for method in SERVICE.methods
            },
            health.SERVICE_NAME: self._health_handlers(),
            reflection.SERVICE_NAME: _reflection_handlers(gate),
        }
        # Each registered method has its own queue, so health never waits behind a flood of Infer.
        for service, handlers in services.items():
            self._server.add_registered_method_handlers(service, handlers)
        self.address = wanted._replace(port=self._listen(wanted, settings))

    def report(self, ready: bool, ingesting: bool) -> None:
        """Set what the health service says."""
        answer = health_pb2.HealthCheckResponse
        wanted = {"": ready, SERVICE.full_name: ready, INGESTION: ready and ingesting}
        for service, well in wanted.items():
            self._health.set(service, answer.SERVING if well else answer.NOT_SERVING)

    def __enter__(self) -> Self:
        self._server.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._health.enter_graceful_shutdown()
        self._closing.set()
        self._server.stop(_GRACE_SECONDS).wait()
        self._health_threads.shutdown()
        self._threads.shutdown()  # handlers outlive `stop`, and must not outlive the engine

    def _listen(self, address: Address, settings: Settings) -> int:
        address.listen("--grpc").close()  # gRPC would not say why it cannot bind
        try:
            if not server_tls(settings):
                return self._server.add_insecure_port(str(address))
            key, cert, ca = (
                path.read_bytes() if path else b""
                for path in (settings.tls_key, settings.tls_cert, settings.tls_client_ca)
            )
            credentials = grpc.ssl_server_credentials([(key, cert)], ca or None, bool(ca))
            return self._server.add_secure_port(str(address), credentials)
        except RuntimeError:
            raise InvalidInputError(
                f"gRPC cannot listen on {address}. Give --grpc another address, or with TLS use"
                " an RSA or P-256 key."
            ) from None

    def _handler(self, gate: Gate, method: Any) -> Any:
        name = method.name
        described = name, right_for(name), GetMessageClass(method.input_type)
        if method.server_streaming:
            return gate.stream(*described, getattr(self, f"_{engine_name(name)}"))
        if name == "Infer":
            return gate.unary(*described, self._infer)
        if not self._editor and right_for(name) is Right.WRITE:
            return gate.unary(name, Right.READ, described[2], _refuse_on_replica)
        answer = getattr(self._editor if name in EDITS else self._reader, engine_name(name))

        def ask(request: Any, _: grpc.ServicerContext) -> Any:
            if name != "GetStatus":
                self._check_snapshot()
            return answer(request)

        return gate.unary(*described, ask)

    def _check_snapshot(self) -> None:
        """UNAVAILABLE, so that a caller or its balancer tries again, perhaps at another replica."""
        if not self._has_snapshot:
            self._has_snapshot = bool(self._reader.get_status(pb.GetStatusRequest()).model_version)
            if not self._has_snapshot:
                raise RefusedError(
                    grpc.StatusCode.UNAVAILABLE,
                    "This replica has no snapshot yet. Its status says why.",
                )

    def _infer(self, request: pb.InferRequest, context: grpc.ServicerContext) -> pb.InferResponse:
        self._check_snapshot()
        with self._turns:
            check_wanted(context)
            return self._reader.infer(request)

    def _stream_infer(
        self, requests: Iterator[pb.StreamInferRequest], context: grpc.ServicerContext
    ) -> Iterator[pb.StreamInferResponse]:
        for request in requests:
            yield pb.StreamInferResponse(response=self._infer(request.request, context))

    def _watch_events(
        self, requests: Iterator[pb.WatchEventsRequest], context: grpc.ServicerContext
    ) -> Iterator[pb.WatchEventsResponse]:
        yield from self._reader.watch_events(
            only(requests), lambda: context.is_active() and not self._closing.is_set()
        )
        check_wanted(context)
        raise RefusedError(
            grpc.StatusCode.UNAVAILABLE,
            "The service is stopping. Watch again from your last event.",
        )

    def _health_handlers(self) -> dict[str, Any]:
        """Health needs no token, so it has threads of its own: neither side starves the other."""
        check: Any = partial(self._health.Check)
        watch: Any = partial(self._health.Watch)
        check.experimental_thread_pool = watch.experimental_thread_pool = self._health_threads
        watch.experimental_non_blocking = True
        codecs = (
            health_pb2.HealthCheckRequest.FromString,
            health_pb2.HealthCheckResponse.SerializeToString,
        )
        return {
            "Check": grpc.unary_unary_rpc_method_handler(check, *codecs),
            "Watch": grpc.unary_stream_rpc_method_handler(watch, *codecs),
        }


def _refuse_on_replica(request: Any, context: grpc.ServicerContext) -> Any:
    raise StateError(
        "This is a replica, which takes no edits and holds no rejects. Call the learner instead."
    )


def _reflection_handlers(gate: Gate) -> dict[str, Any]:
    names = [SERVICE.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME]
    answer = reflection.ReflectionServicer(names).ServerReflectionInfo
    name = "ServerReflectionInfo"
    return {name: gate.stream(name, Right.READ, reflection_pb2.ServerReflectionRequest, answer)}
