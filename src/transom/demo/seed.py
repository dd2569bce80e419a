"""Generates the shop: the same rows for the same moment, with a history that runs up to it."""

import random
import re
import tomllib
from collections import defaultdict
from datetime import datetime, timedelta
from decimal import Decimal
from importlib.resources import files
from pathlib import Path
from typing import Any

from sqlalchemy import URL, create_engine, insert

from transom.demo.models import FREE_SHIPPING_FROM, OPTIONS, Base
from transom.demo.services import plain

Row = dict[str, Any]

#: Long enough to compare a month with the same one a year before.
DAYS = 430
#: Orders by hour of the day in UTC: most customers are seven hours ahead of it.
HOURLY_WEIGHTS = (3, 4, 5, 6, 7, 8, 6, 5, 5, 5, 6, 7, 9, 10, 9, 6, 3, 2, 1, 1, 1, 1, 1, 2)


def create_shop(path: Path, now: datetime) -> None:
    """Write a new SQLite file. `now` is in UTC, without a zone, like every stored time."""
    rows = _Generator(now.replace(microsecond=0)).generate()
    engine = create_engine(URL.create("sqlite", database=str(path)))
    with engine.begin() as connection:
        connection.exec_driver_sql("PRAGMA synchronous = OFF")
        Base.metadata.create_all(connection)
        for table in Base.metadata.sorted_tables:
            if rows[table.name]:
                connection.execute(insert(table), rows[table.name])
    engine.dispose()


class _Generator:
    def __init__(self, now: datetime) -> None:
        self._now = now
        self._opening = now.replace(hour=0, minute=0, second=0) - timedelta(days=DAYS)
        self._random = random.Random(1)
        self._content = tomllib.loads(files(__package__).joinpath("content.toml").read_text("utf-8"))
        self._rows: dict[str, list[Row]] = defaultdict(list)

    def generate(self) -> dict[str, list[Row]]:
        products = [self._product(product) for product in self._content["products"]]
        regions = [region for region in self._content["regions"] for _ in range(region["customers"])]
        self._random.shuffle(regions)
        # Some customers are there on the opening day, and the rest join at an even pace.
        joined = sorted(self._moment(self._opening - timedelta(days=30), self._now) for _ in regions)
        customers = [self._customer(region, at) for region, at in zip(regions, joined, strict=True)]
        for at in self._order_times():
            known = [customer for customer in customers if customer["created_at"] <= at]
            [customer] = self._random.choices(known, [customer["loyalty"] for customer in known])
            self._order(customer, products, at)
        for article in self._content["articles"]:
            self._article(article)
        return self._rows

    def _add(self, table: str, **values: Any) -> Row:
        row = {"id": len(self._rows[table]) + 1, **values}
        self._rows[table].append(row)
        return row

    def _moment(self, start: datetime, end: datetime) -> datetime:
        return (start + (end - start) * self._random.random()).replace(microsecond=0)

    def _product(self, source: Row) -> Row:
        product = self._add(
            "products",
            **{key: source[key] for key in ("code", "name", "category", "description")},
            price=Decimal(source["price"]),
            stock=self._random.randrange(3, 200),
        )
        offered: dict[str, list[int]] = {option: [] for option in OPTIONS}
        for option in OPTIONS:
            table = f"{option}s"
            for name in source.get(table, ()):
                known = next((row for row in self._rows[table] if row["name"] == name), None)
                option_id = (known or self._add(table, name=name))["id"]
                self._rows[f"product_{table}"].append(
                    {"product_id": product["id"], f"{option}_id": option_id}
                )
                offered[option].append(option_id)
        return {**product, "offered": offered, "popularity": source["popularity"]}

    def _customer(self, region: Row, joined: datetime) -> Row:
        pick = self._random.choice
        names = [pick(region["given_names"]), pick(region["family_names"])]
        mailbox = re.sub("[^a-z.]", "", plain(".".join(names)))
        customer = self._add(
            "customers",
            name=" ".join(reversed(names) if region.get("family_name_first") else names),
            email=f"{mailbox}{len(self._rows['customers']) + 1}@example.com",
            # Shaped like a hash, and the hash of nothing: no password opens these accounts.
            password_hash=f"scrypt:32768:8:1${self._random.randbytes(8).hex()}${self._random.randbytes(64).hex()}",
            city=pick(region["cities"]),
            country=region["country"],
            wallet_balance=Decimal(pick((0, 0, 5, 10, 10, 20, 50))),
            created_at=joined,
        )
        return {**customer, "region": region, "loyalty": pick((0, 1, 1, 1, 2, 2, 3, 8))}

    def _order_times(self) -> list[datetime]:
        # One order at least is from today, however early it is.
        times = [self._moment(self._opening + timedelta(days=DAYS), self._now)]
        for number in range(DAYS + 1):
            day = self._opening + timedelta(days=number)
            expected = (2 + 5 * number / DAYS) * (1.4 if day.weekday() >= 5 else 1)
            count = round(expected * self._random.uniform(0.6, 1.4))
            for hour in self._random.choices(range(24), HOURLY_WEIGHTS, k=count):
                times.append(day + timedelta(hours=hour, seconds=self._random.randrange(3600)))
        return sorted(at for at in times if at <= self._now)

    def _order(self, customer: Row, products: list[Row], at: datetime) -> None:
        pick, region = self._random.choice, customer["region"]
        order = self._add(
            "orders",
            code=f"SO-{10001 + len(self._rows['orders'])}",
            customer_id=customer["id"],
            status=self._status(self._now - at),
            note=pick(region["notes"]) if self._random.random() < 0.1 else None,
            created_at=at,
        )
        weights = [product["popularity"] for product in products]
        chosen = self._random.choices(products, weights, k=pick((1, 1, 1, 2, 2, 3, 4)))
        items = [
            self._add(
                "order_items",
                order_id=order["id"],
                product_id=product["id"],
                quantity=pick((1, 1, 1, 1, 2, 2, 3)),
                unit_price=product["price"],
                **{f"{option}_id": pick(ids) if ids else None for option, ids in product["offered"].items()},
            )
            for product in {product["id"]: product for product in chosen}.values()
        ]
        goods = sum(item["quantity"] * item["unit_price"] for item in items)
        order["shipping_fee"] = Decimal(0 if goods >= FREE_SHIPPING_FROM else region["shipping_fee"])
        order["total"] = goods + order["shipping_fee"]
        self._payments(order, pick(region["methods"]))

    def _status(self, age: timedelta) -> str:
        chance = self._random.random()
        if chance < 0.06:
            return "cancelled"
        if age.days < 2:
            return "new" if chance < 0.35 else "paid"
        if age.days < 6:
            return "shipped"
        return "refunded" if chance < 0.09 else "delivered"

    def _payments(self, order: Row, method: str) -> None:
        attempts = (
            ["failed"] if self._random.random() < (0.5 if order["status"] == "cancelled" else 0.05) else []
        )
        if order["status"] not in ("new", "cancelled"):
            attempts.append("refunded" if order["status"] == "refunded" else "succeeded")
        at = order["created_at"]
        for status in attempts:
            at = self._moment(at, min(at + timedelta(minutes=15), self._now))
            self._add(
                "payments",
                order_id=order["id"],
                method=method,
                status=status,
                amount=order["total"],
                created_at=at,
            )

    def _article(self, source: Row) -> None:
        price = Decimal(source.get("price", 0))
        published = self._moment(self._opening, self._now - timedelta(days=7))
        article = self._add(
            "articles", **source | {"price": price}, is_premium=price > 0, published_at=published
        )
        for customer in self._random.sample(self._rows["customers"], 60) if price else ():
            if customer["wallet_balance"] >= price:
                customer["wallet_balance"] -= price
                self._add(
                    "purchases",
                    customer_id=customer["id"],
                    article_id=article["id"],
                    price=price,
                    created_at=self._moment(max(published, customer["created_at"]), self._now),
                )
