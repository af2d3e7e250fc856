"""What every call passes through: access, admission, deadline, status code and metrics.

Handlers take their requests as a stream of bytes, even for unary calls, which look the same on
the wire. So a call is refused before its message is received, and costs no memory.
"""

import logging
import queue
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeAlias

import grpc
from google.protobuf.message import DecodeError, Message
from grpc import StatusCode
from prometheus_client import CollectorRegistry, Counter, Histogram

from topictide import errors
from topictide.access import Access, Right, bearer
from topictide.rpc.turns import Turns, places

Handler: TypeAlias = "grpc.RpcMethodHandler[bytes, bytes]"
Answer = Callable[[Any, grpc.ServicerContext], Message]
StreamAnswer = Callable[[Iterator[Any], grpc.ServicerContext], Iterable[Message]]

_CODES = {
    errors.InvalidInputError: StatusCode.INVALID_ARGUMENT,
    errors.NotFoundError: StatusCode.NOT_FOUND,
    errors.NotReadyError: StatusCode.FAILED_PRECONDITION,
    errors.StateError: StatusCode.FAILED_PRECONDITION,
    errors.OverloadedError: StatusCode.RESOURCE_EXHAUSTED,
}
_BUCKETS = (1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_DETAIL_CHARACTERS = 600  # escaped, they must fit the 8 kB that clients allow for metadata
_log = logging.getLogger(__name__)


class RefusedError(Exception):
    """Ends a call with a status code and a message for the caller."""

    def __init__(self, code: StatusCode, message: str) -> None:
        super().__init__(message)
        self.code = code


class _AtOnce(ThreadPoolExecutor):
    """Runs a task on the thread that submits it. gRPC accepts only this class of executor."""

    def submit(self, task: Callable[..., Any], /, *arguments: Any, **named: Any) -> Future[Any]:
        done: Future[Any] = Future()
        done.set_result(task(*arguments, **named))
        return done


class Guarded(NamedTuple):
    """Registered in place of a method's handler, which the gate hands to the calls it admits."""

    name: str
    right: Right
    kind: str
    handler: Handler


class Gate(grpc.ServerInterceptor):
    """Admits `max_calls` unary calls and, apart from them, as many streams.

    It decides, and refuses, on the one thread that accepts calls: so no refusal waits for another.
    """

    def __init__(
        self, access: Access, max_calls: int, turns: Turns, registry: CollectorRegistry
    ) -> None:
        self._access, self._max_calls, self._turns = access, max_calls, turns
        self._places = {kind: places(max_calls) for kind in ("calls", "streams")}
        self._at_once = _AtOnce()
        self._calls = Counter(
            "topictide_rpc_calls", "gRPC calls that ended", ["method", "code"], registry=registry
        )
        self._seconds = Histogram(
            "topictide_rpc_duration_seconds",
            "Time taken by unary calls that succeeded",
            ["method"],
            buckets=_BUCKETS,
            registry=registry,
        )

    def unary(
        self, name: str, right: Right, request_type: type[Message], answer: Answer
    ) -> Guarded:
        succeeded, seconds = self._calls.labels(name, "OK"), self._seconds.labels(name)

        def handle(messages: Iterator[bytes], context: grpc.ServicerContext) -> bytes:
            started = time.perf_counter()
            with self._in_its_place(name, "calls", context):
                response = answer(only(_parsed(messages, request_type, context)), context)
                serialized = response.SerializeToString()
            seconds.observe(time.perf_counter() - started)
            succeeded.inc()
            return serialized

        return Guarded(name, right, "calls", grpc.stream_unary_rpc_method_handler(handle))

    def stream(
        self, name: str, right: Right, request_type: type[Message], answer: StreamAnswer
    ) -> Guarded:
        def handle(messages: Iterator[bytes], context: grpc.ServicerContext) -> Iterator[bytes]:
            with self._in_its_place(name, "streams", context):
                for response in answer(_parsed(messages, request_type, context), context):
                    yield response.SerializeToString()
            self._calls.labels(name, "OK").inc()

        return Guarded(name, right, "streams", grpc.stream_stream_rpc_method_handler(handle))

    def intercept_service(self, find: Callable[[Any], Any], details: Any) -> Any:
        method = find(details)
        if not isinstance(method, Guarded):
            return method
        try:
            self._authorize(method.right, dict(details.invocation_metadata))
            self._take_place(method.kind)
        except RefusedError as error:
            return self._refusal(method.name, error.code, str(error))
        return method.handler

    def _take_place(self, kind: str) -> None:
        try:
            self._places[kind].get_nowait()
        except queue.Empty:
            raise RefusedError(
                StatusCode.RESOURCE_EXHAUSTED,
                f"{self._max_calls} {kind} are under way, the most that --max-calls allows."
                " Try again shortly.",
            ) from None

    def _refusal(self, name: str, code: StatusCode, message: str) -> Handler:
        self._calls.labels(name, code.name).inc()
        self._turns.note_refusal()
        refuse: Any = lambda _, context: context.abort(code, message)  # noqa: E731
        refuse.experimental_thread_pool = self._at_once
        return grpc.stream_unary_rpc_method_handler(refuse)

    @contextmanager
    def _in_its_place(self, name: str, kind: str, context: grpc.ServicerContext) -> Iterator[None]:
        try:
            yield
        except GeneratorExit:  # the caller left while a stream's response was being sent
            self._calls.labels(name, "CANCELLED").inc()
            raise
        except Exception as error:
            code = _code_of(error, context)
            self._calls.labels(name, code.name).inc()
            if code is StatusCode.INTERNAL:
                _log.exception("A call failed", extra={"method": name})
                context.abort(code, "Internal error. The service's log says where.")
            context.abort(code, str(error)[:_DETAIL_CHARACTERS])
        finally:
            self._places[kind].put(None)

    def _authorize(self, needed: Right, metadata: dict[str, str | bytes]) -> None:
        if not self._access.guarded and "origin" in metadata:
            raise RefusedError(StatusCode.PERMISSION_DENIED, "Web pages may not call this service.")
        held = self._access.right_of(bearer(str(metadata.get("authorization", ""))))
        if held is Right.NONE:
            raise RefusedError(
                StatusCode.UNAUTHENTICATED,
                "This service needs a valid bearer token, which `topictide token` prints.",
            )
        if held < needed:
            raise RefusedError(
                StatusCode.PERMISSION_DENIED,
                "This call needs the write token, which `topictide token --write` prints.",
            )


def only(requests: Iterator[Any]) -> Any:
    """The request of a call that takes one."""
    for request in requests:
        return request
    raise errors.InvalidInputError("The call ended without a request.")


def check_wanted(context: grpc.ServicerContext) -> None:
    """gRPC would let the work run on for nobody."""
    if not context.time_remaining():
        raise RefusedError(StatusCode.DEADLINE_EXCEEDED, "The deadline has passed.")
    if not context.is_active():
        raise RefusedError(StatusCode.CANCELLED, "The caller left.")


def _parsed(
    messages: Iterator[bytes], request_type: type[Message], context: grpc.ServicerContext
) -> Iterator[Message]:
    for message in messages:
        check_wanted(context)
        try:
            request = request_type.FromString(message)
        except DecodeError:
            raise errors.InvalidInputError(f"This is not a {request_type.__name__}.") from None
        yield request


def _code_of(error: Exception, context: grpc.ServicerContext) -> StatusCode:
    if isinstance(error, RefusedError):
        return error.code
    if isinstance(error, grpc.RpcError):  # the call ended while a request was awaited
        return StatusCode.CANCELLED if context.time_remaining() else StatusCode.DEADLINE_EXCEEDED
    codes = (code for kind, code in _CODES.items() if isinstance(error, kind))
    return next(codes, StatusCode.INTERNAL)
