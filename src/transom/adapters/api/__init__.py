"""The ways to reach an API: over HTTP, or in process."""
