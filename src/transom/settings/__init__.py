"""Settings, from keywords, the environment and `transom.toml`."""

from transom.settings.loading import load_settings
from transom.settings.model import Settings

__all__ = ["Settings", "load_settings"]
