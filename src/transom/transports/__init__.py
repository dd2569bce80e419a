"""Streamable HTTP (ASGI and WSGI) and stdio."""
