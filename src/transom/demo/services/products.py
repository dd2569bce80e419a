"""The catalogue."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from transom.demo.models import Product
from transom.demo.services import NotFoundError, matches


def search(db: Session, query: str = "", category: str | None = None) -> list[Product]:
    return [
        product
        for product in db.scalars(select(Product).order_by(Product.id))
        if category in (None, product.category)
        and matches(query, product.code, product.name, product.description)
    ]


def categories(db: Session) -> list[str]:
    return list(db.scalars(select(Product.category).distinct().order_by(Product.category)))


def by_code(db: Session, code: str) -> Product:
    product = db.scalar(select(Product).where(Product.code == code))
    if product is None:
        raise NotFoundError(f"No product has the code {code[:120]!r}.")
    return product
