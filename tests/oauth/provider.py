"""An identity provider on loopback."""

import time
from contextlib import closing, contextmanager

import httpx2
from joserfc import jwt
from joserfc.jwk import ECKey, RSAKey

from tests.oauth.flow import BASE, ROLES, Caller, add_tools, present
from transom import Server

FIRST = RSAKey.generate_key(2048, {"kid": "first"})
SECOND = ECKey.generate_key("P-256", {"kid": "second"})
DISCOVERY = "/team/.well-known/openid-configuration"


class Provider:
    def __init__(self, web):
        self.web, self.issuer = web, f"{web.url}/team"
        web.pages[DISCOVERY] = {"issuer": self.issuer, "jwks_uri": f"{web.url}/keys"}
        self.publish(FIRST)

    def publish(self, *keys):
        odd = [{"kty": "new", "kid": "x"}, {"kty": "RSA", "kid": "y"}]
        self.web.pages["/keys"] = {"keys": odd + [key.as_dict(private=False) for key in keys]}

    @property
    def fetches(self):
        return sum(path == "/keys" for _, path in self.web.requests)

    def claims(self, **changes):
        usual = {"iss": self.issuer, "aud": f"{BASE}/mcp", "sub": "u1", "exp": time.time() + 600}
        return present(usual | {"scope": "orders:read"} | changes)

    def token(self, key=FIRST, header=None, **changes):
        header = {"alg": "RS256" if key.key_type == "RSA" else "ES256", "kid": key.kid} | (header or {})
        return jwt.encode(present(header), self.claims(**changes), key, [header["alg"]])

    @contextmanager
    def protecting(self, db=None, **oauth):
        server = Server(db=db, public_url=BASE, roles=ROLES, oauth={"issuer": self.issuer} | oauth)
        add_tools(server)
        with (
            closing(server),
            httpx2.Client(transport=httpx2.WSGITransport(server.wsgi), base_url=BASE) as http,
        ):
            yield Caller(server, http)
