"""The demo's server."""

import json
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path

from transom.demo.seed import create_shop
from transom.server import Server

SETTINGS_FILE = "transom.toml"


def open_shop(folder: Path) -> Server:
    """Generate the shop, its settings and its state in an empty folder."""
    database, config = folder / "shop.db", folder / SETTINGS_FILE
    create_shop(database, datetime.now(UTC).replace(tzinfo=None))
    places = {"db": database, "state": folder / "state.db"}
    head = "".join(f"{name} = {json.dumps(str(path), ensure_ascii=False)}\n" for name, path in places.items())
    config.write_text(head + files(__package__).joinpath("settings.toml").read_text("utf-8"), "utf-8")
    return Server("shop", config=config)
