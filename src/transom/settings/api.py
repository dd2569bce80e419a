"""Settings for the API bridge, under `[api]`."""

import msgspec


class ApiSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    #: Patterns of the operations that may change something.
    writes: tuple[str, ...] = ()
    #: Patterns of the POST operations that only read.
    reads: tuple[str, ...] = ()
