"""Attaching to Django."""
