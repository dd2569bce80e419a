"""Reads the routes, classes and API descriptions of a running app."""
