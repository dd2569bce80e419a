"""Connects OAuth to a server whose settings ask for it."""

from transom.runtime.hub import Hub
from transom.transports.http import Router


def install_oauth(hub: Hub, router: Router) -> None:
    """Add the addresses and the credential source, without importing Authlib."""
