"""The REST API: one part for customers, and one for staff."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query

from transom.demo.models import Customer, Order, OrderStatus, Product
from transom.demo.services import orders, products
from transom.demo.services.cart import Cart
from transom.demo.web.schemas import AccountOut, NewOrder, OrderOut, ProductChange, ProductOut, StatusChange
from transom.demo.web.visitors import Database, SignedIn, not_forged, staff_only

Limit = Annotated[int, Query(ge=1, le=100)]
router = APIRouter(prefix="/api", dependencies=[Depends(not_forged)])
staff_router = APIRouter(
    prefix="/admin/api", tags=["back office"], dependencies=[Depends(staff_only), Depends(not_forged)]
)


@router.get("/products", response_model=list[ProductOut], tags=["products"])
def list_products(db: Database, q: str = "", category: str | None = None) -> list[Product]:
    """Search the catalogue by words or by category."""
    return products.search(db, q, category)


@router.get("/products/{code}", response_model=ProductOut, tags=["products"])
def get_product(db: Database, code: str) -> Product:
    """One product's price, stock and options."""
    return products.by_code(db, code)


@router.get("/account", response_model=AccountOut, tags=["account"])
def get_account(customer: SignedIn) -> Customer:
    """The signed-in customer and their wallet."""
    return customer


@router.get("/orders", response_model=list[OrderOut], tags=["orders"])
def list_my_orders(db: Database, customer: SignedIn, limit: Limit = 10) -> list[Order]:
    """The signed-in customer's orders, newest first."""
    return orders.latest(db, limit, owner=customer)


@router.post("/orders", response_model=OrderOut, status_code=201, tags=["orders"])
def place_order(db: Database, customer: SignedIn, order: NewOrder) -> Order:
    """Order products for the signed-in customer."""
    cart = Cart()
    for choice in order.items:
        cart.add(db, choice)
    return orders.place(db, customer, cart, order.note)


@router.post("/orders/{code}/cancel", response_model=OrderOut, tags=["orders"])
def cancel_order(db: Database, customer: SignedIn, code: str) -> Order:
    """Cancel one of the signed-in customer's orders that is not paid yet."""
    return orders.move(db, orders.by_code(db, code, customer), "cancelled")


@staff_router.get("/sales")
def get_sales(db: Database, days: Annotated[int, Query(ge=1, le=3650)] = 30) -> orders.Sales:
    """Orders and revenue over the last days."""
    return orders.sales(db, days)


@staff_router.get("/orders", response_model=list[OrderOut])
def list_orders(db: Database, status: OrderStatus | None = None, limit: Limit = 10) -> list[Order]:
    """All customers' orders, newest first."""
    return orders.latest(db, limit, status=status)


@staff_router.patch("/orders/{code}", response_model=OrderOut)
def set_order_status(db: Database, code: str, change: StatusChange) -> Order:
    """Mark an order as paid, shipped, delivered, cancelled or refunded."""
    return orders.move(db, orders.by_code(db, code), change.status)


@staff_router.patch("/products/{code}", response_model=ProductOut)
def update_product(db: Database, code: str, change: ProductChange) -> Product:
    """Change a product's price or stock."""
    product = products.by_code(db, code)
    for name, value in change.model_dump(exclude_none=True).items():
        setattr(product, name, value)
    db.commit()
    return product
