"""The shop's pages and REST API."""
