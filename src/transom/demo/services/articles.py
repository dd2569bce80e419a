"""The magazine and its paywall."""

from dataclasses import dataclass
from decimal import Decimal

from sqlalchemy import func, select, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session, sessionmaker

from transom.demo.models import Article, Customer, Purchase, now
from transom.demo.services import NotFoundError, ShopError, matches


@dataclass
class Teaser:
    """What anyone may know of an article."""

    slug: str
    title: str
    summary: str
    price: Decimal
    #: It is free, or the reader has bought it.
    readable: bool


@dataclass
class Reading(Teaser):
    """An article. Its body is there only if it is readable."""

    body: str | None


@dataclass
class Receipt:
    """What a purchase took from the wallet, which is nothing if the article was readable before."""

    slug: str
    title: str
    charged: Decimal
    wallet_balance: Decimal


class Magazine:
    """`reader` is a customer's id, or None for someone who is not signed in."""

    def __init__(self, sessions: sessionmaker[Session]) -> None:
        self._sessions = sessions

    def search(self, query: str, reader: int | None) -> list[Teaser]:
        # Not in the body: what matches there would give premium text away, word by word.
        with self._sessions() as db:
            articles = db.scalars(select(Article).order_by(Article.published_at.desc()))
            return [
                _teaser(db, each, reader) for each in articles if matches(query, each.title, each.summary)
            ]

    def read(self, slug: str, reader: int | None) -> Reading:
        with self._sessions() as db:
            article = _article(db, slug)
            teaser = _teaser(db, article, reader)
            return Reading(**vars(teaser), body=article.body if teaser.readable else None)

    def quote(self, slug: str, reader: int | None) -> Receipt:
        """The receipt that a purchase would give now."""
        with self._sessions() as db:
            customer, article = _customer(db, reader), _article(db, slug)
            # Read after the wallet, so that a purchase made in between is not taken for a lack of money.
            price = Decimal("0.00") if _teaser(db, article, reader).readable else article.price
            if price > customer.wallet_balance:
                raise _too_poor(article, customer)
            return Receipt(slug, article.title, price, customer.wallet_balance - price)

    def purchase(self, slug: str, reader: int | None) -> Receipt:
        """Charge the wallet and grant access, both or neither, and at most once for an article."""
        with self._sessions() as db:
            customer, article = _customer(db, reader), _article(db, slug)
            charged = Decimal("0.00")
            if not _teaser(db, article, reader).readable:
                try:
                    _pay(db, customer, article)
                    db.commit()
                    charged = article.price
                except IntegrityError:
                    # Another request bought it since the check above.
                    db.rollback()
            db.refresh(customer)
            return Receipt(slug, article.title, charged, customer.wallet_balance)


def _pay(db: Session, customer: Customer, article: Article) -> None:
    """The database settles every race: by the purchase's unique key, and by a conditional charge."""
    db.add(Purchase(customer=customer, article=article, price=article.price, created_at=now()))
    db.flush()
    charge = (
        update(Customer)
        .where(Customer.id == customer.id, Customer.wallet_balance >= article.price)
        .values(wallet_balance=func.round(Customer.wallet_balance - article.price, 2))
    )
    if db.connection().execute(charge).rowcount == 0:
        db.refresh(customer)
        raise _too_poor(article, customer)


def _too_poor(article: Article, customer: Customer) -> ShopError:
    return ShopError(f"The article costs ${article.price}, and the wallet holds ${customer.wallet_balance}.")


def _customer(db: Session, reader: int | None) -> Customer:
    customer = None if reader is None else db.get(Customer, reader)
    if customer is None:
        raise ShopError("Only a signed-in customer can buy an article.")
    return customer


def _article(db: Session, slug: str) -> Article:
    article = db.scalar(select(Article).where(Article.slug == slug))
    if article is None:
        raise NotFoundError(f"No article has the slug {slug[:120]!r}.")
    return article


def _teaser(db: Session, article: Article, reader: int | None) -> Teaser:
    purchase = select(Purchase.id).where(Purchase.article_id == article.id, Purchase.customer_id == reader)
    readable = not article.is_premium or db.scalar(purchase) is not None
    return Teaser(article.slug, article.title, article.summary, article.price, readable)
