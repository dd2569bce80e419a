"""The router straight on a socket, for `transom serve`, which spares each call the cost of ASGI."""
