"""The commands for backups and tokens."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from topictide.address import Address
from topictide.cli.options import ACCESS, LISTEN, STATE, with_settings
from topictide.cli.output import show
from topictide.errors import InvalidInputError, NotFoundError

if TYPE_CHECKING:
    from topictide.settings import Settings


@with_settings(STATE)
def backup(
    settings: "Settings",
    target: Annotated[Path, typer.Argument(metavar="BACKUP", help="Where to put the copy.")],
) -> None:
    """Copy a state's last commit, even while a service runs on it."""
    from topictide.storage.backup import back_up

    back_up(settings.state, target)
    show(f"Backed up {settings.state} to {target}.")


@with_settings(STATE)
def restore(
    settings: "Settings",
    source: Annotated[Path, typer.Argument(metavar="BACKUP", help="What `backup` wrote.")],
) -> None:
    """Make a state from a backup."""
    from topictide.storage.backup import restore

    restore(source, settings.state)
    show(f"Restored {source} to {settings.state}.")


@with_settings(STATE, LISTEN.only("http"), ACCESS.only("tls_cert"))
def token(
    settings: "Settings",
    write: Annotated[bool, typer.Option("--write", help="Print the write token.")] = False,
    link: Annotated[bool, typer.Option("--link", help="Print a browser's sign-in link.")] = False,
) -> None:
    """Print a state's read token, its write token, or the link that signs a browser in."""
    from topictide.access import Right, token_for

    if write and link:
        raise InvalidInputError("The sign-in link only reads. Give --write or --link, not both.")
    if not settings.state.is_dir():
        raise NotFoundError(f"There is no state at {settings.state}. Name one with --state.")
    if link:
        show(page_link(settings, Address.parse(settings.http), sign_in=True))
    else:
        show(token_for(settings, Right.WRITE if write else Right.READ))


def page_link(settings: "Settings", address: Address, sign_in: bool) -> str:
    from urllib.parse import urlencode

    from topictide.access import Right, token_for

    query = f"?{urlencode({'token': token_for(settings, Right.READ)})}" if sign_in else ""
    return f"{'https' if settings.tls_cert else 'http'}://{address.dialable}/{query}"
