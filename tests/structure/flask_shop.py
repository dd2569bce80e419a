import enum
from dataclasses import dataclass, field
from functools import wraps

import marshmallow
import wtforms
from flask import Blueprint, Flask, abort, jsonify, make_response, redirect, render_template, request
from flask.views import MethodView, View
from jinja2 import DictLoader

SECRET = "Zx9-vault/42+key"
PAGES = [
    "order",
    "home",
    "closed",
    "list",
    "thanks",
    "form",
    "help/pay",
    "help/ship",
    "users",
    "mail/receipt",
]
calls = []


class Status(enum.Enum):
    NEW = "new"
    PAID = "paid"


@dataclass
class Order:
    """One purchase."""

    number: int
    status: Status = Status.NEW
    lines: list[str] = field(default_factory=list)


@dataclass
class Gateway:
    signer: str = SECRET
    api_key: str = "never-in-the-settings"
    user: str = "hunter"


class ContactForm(wtforms.Form):
    email = wtforms.StringField("Your address", [wtforms.validators.DataRequired()])
    copies = wtforms.IntegerField(default=1)


class OrderSchema(marshmallow.Schema):
    number = marshmallow.fields.Integer(required=True)


def templated(name):
    def decorate(view):
        @wraps(view)
        def wrapper(*args, **kwargs):
            return render_template(name, **view(*args, **kwargs))

        return wrapper

    return decorate


def unmarked(view):
    def wrapper(*args, **kwargs):
        if not request.authorization:
            abort(401)
        return view(*args, **kwargs)

    return wrapper


def page(name, **context):
    context["section"] = name
    return make_response(render_template(f"{name}.html", **context), 200)


class Listing(View):
    def __init__(self, template):
        self.template = template

    def dispatch_request(self):
        return render_template(self.template, rows=[])


class Contact(MethodView):
    def get(self):
        return render_template("form.html", form=ContactForm())

    def post(self):
        form = ContactForm(request.form)
        return render_template("thanks.html") if form.validate() else redirect("/contact")


def create_app():
    app = Flask(__name__, static_folder=None)
    app.config.update(SECRET_KEY=SECRET, BROKER="amqp://shop:hunter@localhost/")
    app.jinja_loader = DictLoader({f"{name}.html": "{{ order.number }}" for name in PAGES})
    app.context_processor(lambda: {"shop_name": "Shop"})

    @app.get("/orders/<int:number>")
    def order(number):
        """Show one order."""
        calls.append(number)
        render_template("mail/receipt.html")
        response = make_response(render_template("order.html", order=Order(number), number=number))
        response.headers["Vary"] = "Cookie"
        return response

    @app.delete("/orders/<int:number>")
    def cancel(number):
        return jsonify(reason=request.args.get("reason"))

    @app.post("/orders/")
    def place():
        body = request.get_json()
        return {"number": body["number"]}

    @app.get("/")
    @templated("home.html")
    def home():
        return {"offers": [], "title": "Home"}

    @app.get("/account", endpoint="account")
    @unmarked
    def account():
        return page("list", count=3)

    @app.get("/shop")
    def shop():
        name = "home.html"
        if request.args.get("closed"):
            name = "closed.html"
        return render_template(name)

    @app.get("/help/<topic>")
    def help_page(topic):
        return render_template(f"help/{topic}.html")

    @app.get("/themed")
    def themed():
        return render_template(["theme/home.html", "home.html", "closed.html"])

    @app.get("/plugin")
    def plugin():
        if request.args:
            return request.environ["plugin"]()
        return render_template("home.html")

    def hook():
        return ""

    hook.__doc__ = f"Called with {SECRET}."
    app.add_url_rule(f"/hooks/{SECRET}", view_func=hook)
    app.add_url_rule("/list", view_func=Listing.as_view("listing", "list.html"))
    app.add_url_rule("/contact", view_func=Contact.as_view("contact"))
    staff = Blueprint("office", __name__, url_prefix="/admin")
    staff.add_url_rule("/users", "users", lambda: render_template("users.html"))
    app.register_blueprint(staff)
    return app
