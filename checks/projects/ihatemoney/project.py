"""ihatemoney, which migrates its database when it is created."""

from pathlib import Path

from ihatemoney.run import create_app


class Configuration:
    SECRET_KEY = "check-only-9d2e6b1f7a4c3058"
    SQLALCHEMY_DATABASE_URI = f"sqlite:///{Path(__file__).resolve().parent / 'db.sqlite3'}"
    MAIL_SUPPRESS_SEND = True


app = create_app(Configuration, instance_path=str(Path(__file__).resolve().parent))
