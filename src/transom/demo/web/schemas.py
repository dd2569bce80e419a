"""What the REST API takes and gives."""

from datetime import datetime
from decimal import Decimal
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from transom.demo.models import OrderStatus
from transom.demo.services.cart import MAX_LINES, Choice

Named = Annotated[str, BeforeValidator(lambda value: getattr(value, "name", value))]


class Stored(BaseModel):
    """An answer that is read from the shop's models."""

    model_config = ConfigDict(from_attributes=True)


class ProductOut(Stored):
    """A product, with the options that it comes in."""

    code: str
    name: str
    category: str
    description: str
    price: Decimal = Field(description="In US dollars.")
    stock: int
    colors: list[Named]
    sizes: list[Named]
    materials: list[Named]


class ItemOut(Stored):
    """A line of an order."""

    product: Named
    color: Named | None
    size: Named | None
    material: Named | None
    quantity: int
    unit_price: Decimal


class OrderOut(Stored):
    """An order and its lines."""

    code: str
    customer: Named
    status: OrderStatus
    items: list[ItemOut]
    shipping_fee: Decimal
    total: Decimal
    note: str | None
    created_at: datetime = Field(description="In UTC.")


class AccountOut(Stored):
    """A customer's own details."""

    name: str
    email: str
    wallet_balance: Decimal


class NewOrder(BaseModel):
    """The products to order."""

    items: list[Choice] = Field(min_length=1, max_length=MAX_LINES)
    note: str | None = Field(default=None, max_length=1000, description="For the courier.")


class StatusChange(BaseModel):
    """The status that an order is to take."""

    status: OrderStatus


class ProductChange(BaseModel):
    """What is left out stays as it is."""

    price: Decimal | None = Field(default=None, gt=0, max_digits=10, decimal_places=2)
    stock: int | None = Field(default=None, ge=0, le=1_000_000)
