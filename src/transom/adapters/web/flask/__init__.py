"""Attaching to Flask."""
