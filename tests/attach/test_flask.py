"""Cases that need an app of their own, served in process."""

from types import SimpleNamespace

import pytest
from flask import Flask, g, redirect, request, session, stream_with_context

from tests.attach.apps import probes
from tests.attach.support import tool_call
from transom import Principal, Stream
from transom.flask import attach
from transom.runtime.tokens import create_token
from transom.testing import Client

ANN = SimpleNamespace(id="1", username="ann")
AS_ANN = Principal("test", user="1")


@pytest.fixture
def app():
    """Signed in by the session, as in Flask's tutorial."""
    app = Flask(__name__)
    app.secret_key = "only-for-tests"

    @app.before_request
    def load_signed_in_user():
        g.user = ANN if session.get("user_id") == "1" else None

    app.get("/me")(lambda: g.user.username if g.user else "nobody")
    return app


def test_sign_in_puts_the_user_where_the_app_looks_and_leaves_no_cookie(app):
    mcp = attach(app, load_user={"1": ANN}.get, sign_in=lambda user: session.update(user_id=user.id))
    probes.install(mcp, lambda ctx: {"seen": g.user.username}, None)
    answer = Client(mcp, principal=AS_ANN).call_tool("call_app", {"target": "/me"})["structuredContent"]
    assert (answer["body"], "set-cookie" in answer["headers"]) == ("ann", False)
    headers = {"authorization": f"Bearer {create_token(mcp.state.tokens, 'ann', user='1')}"}
    reply = app.test_client().post("/mcp", json=tool_call("whoami"), headers=headers)
    assert (reply.json["result"]["structuredContent"]["seen"], "set-cookie" in reply.headers) == (
        "ann",
        False,
    )


def test_a_stream_can_keep_the_context(app):
    mcp = attach(app, load_user={"1": ANN}.get)

    @mcp.tool(read_only=True, scopes=["*"])
    def names():
        """Stream the caller's name."""
        return Stream(stream_with_context(g.user.username for _ in range(2)))

    assert Client(mcp, principal=AS_ANN).call_tool("names")["content"][0]["text"] == "annann"


def test_a_redirect_to_https_is_no_login_wall(app):
    app.before_request(
        lambda: None if request.is_secure else redirect(request.url.replace("http", "https", 1))
    )
    attach(app)
    assert app.test_client().get("/mcp").status_code == 302
    assert app.test_client().get("https://localhost/mcp").json["endpoint"] == "/mcp"


def test_an_app_that_owns_the_endpoint_keeps_it(app):
    attach(app)
    app.add_url_rule("/mcp/", "own", lambda: "own", methods=["GET", "POST"])
    client = app.test_client()
    assert client.post("/mcp", follow_redirects=True).text == "own"
    assert client.post("/graphql/mcp").status_code == 401


def test_template_options_can_be_set_after_attaching(app):
    attach(app)
    app.jinja_options = {"variable_start_string": "[[", "variable_end_string": "]]"}
    assert app.jinja_env.from_string("[[ ezyfunctions is defined ]]").render() == "True"


def test_the_settings_under_app_can_be_keywords(app):
    mcp = attach(app, load_user={"1": ANN}.get, app={"user": 1})
    probes.install(mcp, lambda ctx: {}, None)
    assert Client(mcp).call_tool("whoami")["structuredContent"]["user"] == "ann"
