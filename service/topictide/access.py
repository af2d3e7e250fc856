"""Who may read and who may write: tokens, and the files of TLS."""

import hmac
import os
import re
import secrets
import ssl
import tempfile
from contextlib import suppress
from enum import IntEnum
from pathlib import Path

from topictide.address import Address
from topictide.errors import InvalidInputError
from topictide.settings import Settings


class Right(IntEnum):
    """Each includes those below it."""

    NONE = 0
    READ = 1
    WRITE = 2


class Access:
    """The rights of callers on one listening address."""

    def __init__(self, settings: Settings, address: Address) -> None:
        given = settings.token is not None or settings.read_token is not None
        by_default = given or not address.is_loopback
        self.guarded = by_default if settings.require_token is None else settings.require_token
        rights = (Right.WRITE, Right.READ) if self.guarded else ()
        self._tokens = {right: token_for(settings, right).encode() for right in rights}
        if len(set(self._tokens.values())) < len(rights):
            raise InvalidInputError("The read token would also write. Make the two tokens differ.")

    def right_of(self, token: str) -> Right:
        if not self.guarded:
            return Right.WRITE
        shown = token.encode(errors="replace")
        matches = (right for right, own in self._tokens.items() if hmac.compare_digest(shown, own))
        return max(matches, default=Right.NONE)


def bearer(authorization: str) -> str:
    """The token in an Authorization header, or an empty string."""
    scheme, _, token = authorization.partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def token_file(state: Path, right: Right) -> Path:
    return state / f"{right.name.lower()}-token"


def token_for(settings: Settings, right: Right) -> str:
    """The token from the settings, or else the state's own, which is made if there is none."""
    given = settings.token if right is Right.WRITE else settings.read_token
    if given is not None:
        return checked_token(given.get_secret_value(), f"The {right.name.lower()} token")
    path = token_file(settings.state, right)
    if not path.exists():
        # A private (0600) draft, linked into place: never half-written, and never replaced.
        with tempfile.NamedTemporaryFile("w", dir=settings.state) as draft:
            print(secrets.token_hex(32), file=draft, flush=True)
            os.fsync(draft.fileno())
            with suppress(FileExistsError):
                os.link(draft.name, path)
    return checked_token(path.read_text("latin-1"), f"The token in {path}")


def checked_token(token: str, name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._~+/=-]{16,512}", token.strip()):
        raise InvalidInputError(f"{name} must be 16 to 512 letters, digits or ._~+/=- signs.")
    return token.strip()


def server_tls(settings: Settings) -> ssl.SSLContext | None:
    """Load and check the server's TLS files. A client's certificate is verified if it shows one."""
    if not (settings.tls_cert or settings.tls_key or settings.tls_client_ca):
        return None
    if not (settings.tls_cert and settings.tls_key):
        raise InvalidInputError("TLS needs both --tls-cert and --tls-key.")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(settings.tls_cert, settings.tls_key, password="")
        if settings.tls_client_ca:
            context.load_verify_locations(settings.tls_client_ca)
            context.verify_mode = ssl.CERT_OPTIONAL
    except OSError as error:
        raise InvalidInputError(
            f"Cannot load the TLS files: {error.strerror}. They must be PEM, and the key must be"
            " the certificate's own, without a passphrase."
        ) from None
    return context
