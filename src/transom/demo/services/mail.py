"""Mail to customers. Each is written in the transaction that it tells of."""

from typing import Any

from sqlalchemy import event
from sqlalchemy.orm import Session, sessionmaker

from transom.demo.models import Customer, Mail, Order, Purchase, now
from transom.demo.rendering import environment


def order_placed(db: Session, order: Order) -> None:
    _write(db, order.customer, "mail/order_placed.txt", order=order)


def order_shipped(db: Session, order: Order) -> None:
    _write(db, order.customer, "mail/order_shipped.txt", order=order)


def send_receipts(db: Session, flush_context: object, instances: object) -> None:
    """Write a receipt for each article that is being bought."""
    for purchase in [each for each in db.new if isinstance(each, Purchase)]:
        _write(db, purchase.customer, "mail/article_receipt.txt", purchase=purchase)


def listen_to(sessions: sessionmaker[Session]) -> None:
    event.listen(sessions, "before_flush", send_receipts)


def _write(db: Session, customer: Customer, template: str, **values: Any) -> None:
    subject, _, body = environment.get_template(template).render(customer=customer, **values).partition("\n")
    db.add(Mail(customer_id=customer.id, subject=subject, body=body.strip(), created_at=now()))
