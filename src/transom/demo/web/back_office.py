"""The pages for staff."""

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from sqlalchemy import select

from transom.demo.models import Mail, OrderStatus
from transom.demo.services import orders, products
from transom.demo.web.schemas import StatusChange
from transom.demo.web.visitors import Database, Form, staff_only, templates

router = APIRouter(
    prefix="/admin",
    dependencies=[Depends(staff_only)],
    default_response_class=HTMLResponse,
    include_in_schema=False,
)


@router.get("")
def dashboard(request: Request, db: Database, status: OrderStatus | None = None) -> Response:
    """The month's figures and the latest orders."""
    context = {
        "sales": orders.sales(db, 30),
        "orders": orders.latest(db, 25, status=status),
        "status": status,
    }
    return templates.TemplateResponse(request, "admin/dashboard.html", context)


@router.get("/orders/{code}")
def manage_order(request: Request, db: Database, code: str) -> Response:
    """An order, with the statuses that it can take next."""
    order = orders.by_code(db, code)
    context = {"order": order, "next_statuses": orders.NEXT.get(order.status, ())}
    return templates.TemplateResponse(request, "admin/order.html", context)


@router.post("/orders/{code}")
def move_order(db: Database, code: str, form: Form) -> Response:
    order = orders.move(db, orders.by_code(db, code), StatusChange.model_validate(form).status)
    return RedirectResponse(f"/admin/orders/{order.code}", 303)


@router.get("/products")
def stock_page(request: Request, db: Database) -> Response:
    """Prices and stock."""
    return templates.TemplateResponse(request, "admin/products.html", {"products": products.search(db)})


@router.get("/mail")
def outbox_page(request: Request, db: Database) -> Response:
    """The mail that the shop would have sent."""
    mails = db.scalars(select(Mail).order_by(Mail.id.desc()).limit(50)).all()
    return templates.TemplateResponse(request, "admin/outbox.html", {"mails": mails})
