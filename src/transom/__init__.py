"""A safe window for AI clients into an app that already exists."""
