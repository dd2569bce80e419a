"""Connects the API bridge and the tool catalog to a server."""

from transom.runtime.hub import Hub


def install_api(hub: Hub) -> None:
    """Offer the services that the settings name, and the catalog if they ask for it."""


def install_app_api(hub: Hub) -> None:
    """Offer the attached app's own API."""
