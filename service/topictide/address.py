"""A HOST:PORT to listen on or to call."""

import ipaddress
import os
import re
import socket
from typing import NamedTuple, Self

from topictide.errors import InvalidInputError


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"(?:\[([\w:.%]+)\]|([\w.-]+)):([0-9]{1,5})", text)
        if not match or int(match[3]) > 65_535:
            raise InvalidInputError(
                f"{text!r} is not an address. Use HOST:PORT, such as 127.0.0.1:8080 or [::1]:8080."
            )
        return cls(match[1] or match[2], int(match[3]))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host.lower() == "localhost"

    @property
    def dialable(self) -> Self:
        """Where a program on this machine reaches a listener on this address."""
        return self._replace(host={"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host))

    def listen(self, flag: str) -> socket.socket:
        """Open a listening socket, or say why not and which flag to change."""
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            return socket.create_server(self, family=family, dualstack_ipv6=self.host == "::")
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "Unknown host"
            raise InvalidInputError(
                f"Cannot listen on {self}: {cause}. Give {flag} another address; port 0 is any"
                " free one."
            ) from None
