"""Joins the adapters that read an app to the tools that describe it."""

from typing import Any


def install_structure(server: Any, app: Any) -> None:
    """Register every structure tool."""
