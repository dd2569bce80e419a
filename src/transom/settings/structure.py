"""Settings for describing an attached app, under `[structure]`."""

import msgspec


class StructureSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    #: The path prefixes of the back office. By default they are found by convention.
    admin_paths: tuple[str, ...] | None = None
