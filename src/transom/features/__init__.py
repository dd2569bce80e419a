"""The built-in handlers. Features do not import each other."""
