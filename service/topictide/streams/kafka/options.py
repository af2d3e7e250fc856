"""Checks on the Kafka settings, made before anything connects."""

import difflib
import re
import ssl
from pathlib import Path
from typing import Any

from kafka import KafkaConsumer
from kafka.cluster import collect_hosts

from topictide.errors import InvalidInputError
from topictide.settings import Settings

_REFUSED = {
    "set by --kafka": "bootstrap_servers",
    "set by kafka_group": "group_id",
    "set by kafka_start": "auto_offset_reset",
    "set by kafka_format": "key_deserializer value_deserializer",
    "fixed, so that every record counts exactly once": """
        enable_auto_commit auto_commit_interval_ms isolation_level allow_auto_create_topics
        check_crcs""",
    "of no use, as topictide assigns its own partitions and polls them itself": """
        group_instance_id session_timeout_ms heartbeat_interval_ms max_poll_interval_ms
        partition_assignment_strategy max_poll_records consumer_timeout_ms""",
    "a Python object, which settings cannot hold": """
        default_offset_commit_callback ssl_context selector kafka_client metric_reporters
        sasl_oauth_token_provider api_version""",
}
_REASONS = {name: reason for reason, names in _REFUSED.items() for name in names.split()}
_ALLOWED = {k: v for k, v in KafkaConsumer.DEFAULT_CONFIG.items() if k not in _REASONS}
_CHOICES = {
    "security_protocol": ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"),
    "sasl_mechanism": ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "GSSAPI", "AWS_MSK_IAM"),
    "client_dns_lookup": ("use_all_dns_ips", "resolve_canonical_bootstrap_servers_only"),
}
_KINDS = {str: "text", int: "a whole number", bool: "true or false", list: "a list"}


def check_settings(settings: Settings, topics: list[str]) -> None:
    """Refuse what could never work. No message quotes a value, which may be a secret."""
    try:
        hosts = collect_hosts(settings.kafka or "")
    except ValueError:
        hosts = []
    if not hosts or not all(host and "@" not in host and 0 < p < 65536 for host, p, _ in hosts):
        raise InvalidInputError("Give the broker as --kafka HOST:PORT; commas separate several.")
    for topic in topics:
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", topic) or topic in (".", ".."):
            raise InvalidInputError(
                f"{topic!r} cannot name a Kafka topic: use letters, digits, '.', '_' and '-'."
            )
    for name, value in settings.kafka_options.items():
        _check_option(name, value)
    _check_security(settings.kafka_options)


def _refuse(name: str, why: str) -> InvalidInputError:
    return InvalidInputError(f"Bad setting. kafka_options: {name!r} {why}.")


def _check_option(name: str, value: Any) -> None:
    if name in _REASONS:
        raise _refuse(name, f"is {_REASONS[name]}. Remove it")
    if name not in _ALLOWED:
        near = difflib.get_close_matches(name, _ALLOWED, 1)
        hint = f". The nearest is {near[0]!r}" if near else ""
        raise _refuse(name, f"is not a setting of kafka-python's consumer{hint}")
    if name in _CHOICES and value not in _CHOICES[name]:
        raise _refuse(name, f"must be one of {', '.join(_CHOICES[name])}")
    default = _ALLOWED[name]
    kind = type(default) if default is not None else int if name.endswith("_bytes") else str
    if type(value) is not kind:
        raise _refuse(name, f"must be {_KINDS[kind]}")
    if name.endswith("file") and not Path(str(value)).is_file():
        raise _refuse(name, "must be the path of a file that exists")


def _check_security(options: dict[str, Any]) -> None:
    protocol = options.get("security_protocol", "PLAINTEXT")
    for name in options:
        # Left alone, the client would ignore the option and connect in the clear.
        layer = name.partition("_")[0].upper()
        if layer in ("SSL", "SASL") and layer not in protocol:
            raise _refuse(name, f"has no effect unless security_protocol includes {layer}")
    needed = ["sasl_mechanism"] if "SASL" in protocol else []
    if options.get("sasl_mechanism", "").startswith(("PLAIN", "SCRAM")):
        needed += ["sasl_plain_username", "sasl_plain_password"]
    for name in needed:
        if not options.get(name):
            raise _refuse(name, "is needed to sign in with SASL")
    if "ssl_cafile" in options:
        try:
            ssl.create_default_context(cafile=options["ssl_cafile"])
        except OSError:
            raise _refuse("ssl_cafile", "must hold certificates in PEM form") from None
