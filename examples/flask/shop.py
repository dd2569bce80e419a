"""A Flask app with Transom attached.

export TRANSOM_TOKEN=choose-a-long-secret
python shop.py
gunicorn shop:app --workers 2
"""

from flask import Flask
from flask_sqlalchemy import SQLAlchemy

from transom.flask import attach

app = Flask(__name__)
app.config["SQLALCHEMY_DATABASE_URI"] = "sqlite:///shop.db"
db = SQLAlchemy(app)


class Product(db.Model):
    id = db.Column(db.Integer, primary_key=True)
    name = db.Column(db.String(80), nullable=False)


@app.get("/products")
def list_products():
    return [product.name for product in Product.query]


mcp = attach(app)


@mcp.tool(read_only=True)
def count_products() -> int:
    """Count the products on sale."""
    return Product.query.count()


if __name__ == "__main__":
    with app.app_context():
        db.create_all()
        db.session.merge(Product(id=1, name="Teapot"))
        db.session.commit()
