"""Settings for OAuth, under `[oauth]`."""

import msgspec


class OAuthSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    #: An outside identity provider. Without one, Transom signs in the attached app's own users.
    issuer: str | None = None
