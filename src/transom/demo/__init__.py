"""A generated shop to try Transom on."""
