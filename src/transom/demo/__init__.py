"""A small shop, built on FastAPI and SQLAlchemy, to try Transom on."""
