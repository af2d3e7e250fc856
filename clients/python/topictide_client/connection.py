"""The channel to a service, with its token, TLS and deadline."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import grpc

from topictide_client.v1.topic_service_pb2_grpc import TopicServiceStub

_OPTIONS = [
    ("grpc.max_receive_message_length", -1),  # a large batch's answer passes the default 4 MB
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 2000),  # a restarted service is found again soon
    ("grpc.keepalive_time_ms", 60_000),  # a quiet stream notices a peer that vanished
    ("grpc.http2.max_pings_without_data", 0),
]


@dataclass(frozen=True)
class Tls:
    """PEM files. Without `ca`, public roots are trusted. `cert` and `key` are for mutual TLS."""

    ca: str | Path | None = None
    cert: str | Path | None = None
    key: str | Path | None = None

    def credentials(self) -> grpc.ChannelCredentials:
        if bool(self.cert) != bool(self.key):
            raise ValueError("Mutual TLS needs both a certificate and its key.")
        ca, key, cert = (
            Path(path).read_bytes() if path else None for path in (self.ca, self.key, self.cert)
        )
        return grpc.ssl_channel_credentials(ca, key, cert)


class Connection:
    """Thread-safe. A failed call raises `grpc.RpcError`, which has `code()` and `details()`."""

    def __init__(
        self,
        address: str = "127.0.0.1:50051",
        *,
        token: str | None = None,
        tls: Tls | None = None,
        timeout: float = 30,
    ) -> None:
        """`timeout` is each call's deadline, in seconds. Streams have none."""
        self.timeout = timeout
        self._metadata = (("authorization", f"Bearer {token}"),) if token else ()
        self._channel = (
            grpc.secure_channel(address, tls.credentials(), _OPTIONS)
            if tls
            else grpc.insecure_channel(address, _OPTIONS)
        )
        self._stub = TopicServiceStub(self._channel)

    def call(self, method: str, request: Any) -> Any:
        """Make any unary call, by its name in the contract."""
        return getattr(self._stub, method)(request, timeout=self.timeout, metadata=self._metadata)

    def open_stream(self, method: str, request: Any) -> Any:
        """Start any streaming call. The result yields responses, and has `cancel()`."""
        return getattr(self._stub, method)(request, metadata=self._metadata)

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
