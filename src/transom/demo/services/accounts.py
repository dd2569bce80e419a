"""Signing in."""

import hashlib
import secrets

from sqlalchemy import select
from sqlalchemy.orm import Session

from transom.demo.models import Customer
from transom.demo.services import ShopError


def hash_password(password: str, salt: str | None = None) -> str:
    salt = salt or secrets.token_hex(8)
    digest = hashlib.scrypt(password.encode(), salt=salt.encode(), n=32768, r=8, p=1, maxmem=2**26)
    return f"scrypt:32768:8:1${salt}${digest.hex()}"


def sign_in(db: Session, email: str, password: str) -> Customer:
    customer = db.scalar(select(Customer).where(Customer.email == email.strip().lower()))
    # An unknown address takes as long as a known one.
    given = hash_password(password, customer.password_hash.split("$")[1] if customer else None)
    if customer is None or not secrets.compare_digest(given, customer.password_hash):
        raise ShopError("That e-mail address and password do not match.")
    return customer
