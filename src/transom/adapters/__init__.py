"""Implementations of the ports: engines, state, ORMs and web frameworks."""
