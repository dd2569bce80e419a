"""A FastAPI app with Transom attached.

export TRANSOM_TOKEN=choose-a-long-secret
python shop.py
uvicorn shop:app --workers 2
"""

from fastapi import FastAPI
from sqlalchemy import create_engine, select
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

from transom.fastapi import attach

engine = create_engine("sqlite:///shop.db")


class Base(DeclarativeBase):
    pass


class Product(Base):
    __tablename__ = "product"
    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]


app = FastAPI()


@app.get("/products")
def list_products() -> list[str]:
    with Session(engine) as session:
        return list(session.scalars(select(Product.name)))


mcp = attach(app)


@mcp.tool(read_only=True)
def count_products() -> int:
    """Count the products on sale."""
    return len(list_products())


if __name__ == "__main__":
    Base.metadata.create_all(engine)
    with Session(engine) as session, session.begin():
        session.merge(Product(id=1, name="Teapot"))
