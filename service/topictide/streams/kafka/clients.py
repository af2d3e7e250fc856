"""Opening kafka-python's clients, and saying safely what went wrong with them."""

import contextlib
import logging
from typing import Any

from kafka import KafkaAdminClient
from kafka.errors import (
    KafkaConfigurationError,
    KafkaError,
    KafkaTimeoutError,
    RequestTimedOutError,
)
from kafka.net import KafkaNetClient

from topictide.errors import InvalidInputError
from topictide.settings import Settings

FAULTS = (KafkaError, OSError)  # what a later try may get past
_DEFAULTS = {
    "client_id": "topictide",
    "bootstrap_timeout_ms": 3000,
    "reconnect_backoff_max_ms": 1000,
    "metrics_enabled": False,
}
_RECEIVED_BYTES = 512 << 10
_TIMEOUTS = (KafkaTimeoutError, RequestTimedOutError)
_SECRETS = ("sasl_plain_password", "ssl_password", "proxy_url", "socks5_proxy")


class _LastCause(logging.Handler):
    """Keeps why a connection failed, which the library logs but raises only as a timeout."""

    cause: Exception | None = None

    def emit(self, record: logging.LogRecord) -> None:
        for error in record.args or ():
            if isinstance(error, FAULTS) and not isinstance(error, _TIMEOUTS):
                self.cause = error


# The library logs passwords and records at DEBUG, and every retry at ERROR. None of it goes on.
_last = _LastCause()
logging.getLogger("kafka.net.connection").addHandler(_last)
_library_log = logging.getLogger("kafka")
_library_log.addHandler(logging.NullHandler())
_library_log.setLevel(logging.ERROR)
_library_log.propagate = False


def open_client(kind: Any, settings: Settings, **defaults: Any) -> Any:
    """Connect a consumer, producer or admin client, with those options that it knows."""
    options = _DEFAULTS | defaults | settings.kafka_options
    options = {name: value for name, value in options.items() if name in kind.DEFAULT_CONFIG}
    _last.cause = None
    with contextlib.ExitStack() as on_failure:
        # A constructor that fails would leave its thread and sockets behind.
        def open_network(**config: Any) -> Any:
            network = KafkaNetClient(**config)
            on_failure.callback(network.close)
            # The clients accept this setting, but never pass it on.
            network.cluster.config["allow_auto_create_topics"] = False
            return network

        try:
            client = kind(bootstrap_servers=settings.kafka, kafka_client=open_network, **options)
        except KafkaConfigurationError as error:
            raise InvalidInputError(
                f"Bad setting. kafka_options: {explain(error, settings)}"
            ) from None
        except KafkaError as error:
            raise _last.cause or error from None
        on_failure.pop_all()
    return client


def receive_in_bulk(client: Any) -> None:
    """kafka-python reads its socket 4 kB at a time, and waits for the GIL after each read."""
    manager = client._manager
    connect = manager._build_transport

    async def connect_for_bulk(*arguments: Any, **options: Any) -> Any:
        transport = await connect(*arguments, **options)
        receive_or_explain = transport._sock_recv

        def receive() -> Any:
            with contextlib.suppress(OSError):
                if data := transport._sock.recv(_RECEIVED_BYTES):
                    return data, None
            return receive_or_explain()

        transport._sock_recv = receive
        return transport

    if not manager.ssl_enabled:  # TLS gives one small record for each read
        manager._build_transport = connect_for_bulk


def poll_in_group(consumer: Any, milliseconds: int) -> Any:
    """Poll, and see a rebalance through.

    A group's leader that rejoins because of new partitions forgets why once it has shared them out.
    If that poll's time is then up, kafka-python leaves it without heartbeats or records for good.
    """
    arrived = consumer.poll(timeout_ms=milliseconds)
    if consumer._coordinator.rejoining:
        consumer._coordinator.request_rejoin()
    return arrived


def open_admin(settings: Settings) -> Any:
    # Its requests are small, so a short timeout can tell a broker that hangs.
    return open_client(KafkaAdminClient, settings, request_timeout_ms=5000)


def explain(error: Exception, settings: Settings) -> str:
    text = str(error) or type(error).__name__
    for name in _SECRETS:
        if secret := settings.kafka_options.get(name):
            text = text.replace(secret, "***")
    if "socket disconnected" in text:  # the broker's reason is lost if it hangs up at once
        text += "; if that goes on, check security_protocol, the user name and the password"
    return text[:300]
