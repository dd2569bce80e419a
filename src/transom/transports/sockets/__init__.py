"""The router straight on a socket, for `transom serve`, since ASGI adds a fifth to a small call."""
