"""The Jinja environment of the shop's pages and mail."""

from decimal import Decimal

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape


def money(amount: Decimal) -> str:
    """Write an amount in US dollars, as in $1,234.50."""
    return f"${amount:,.2f}"


environment = Environment(
    loader=PackageLoader(__package__), autoescape=select_autoescape(), undefined=StrictUndefined
)
environment.filters["money"] = money
environment.globals["shop_name"] = "Lantern & Loom"
