"""Every page in Chromium, on the demo: an attached app under ASGI."""

import pytest

from tests.console.support import cells, press, signed_in
from tests.support.browser import tab
from tests.support.processes import serving

PAGES = {
    "./": "Connect",
    "tools": "Tools",
    "tools?name=get_admin_template_parameters_schema_by_type_and_name": "Definition",
    "resources": "guide://admin-data-fetching",
    "prompts?name=generate_checkout_link": "product_codes",
    "playground": "Playground",
    "schema": "Relationships",
    "schema?table=orders": "shipping_fee",
    "app": "/products/{code}",
    "app?kind=events&q=ping": "ping_mcp_tool_event",
    "app?kind=templates": "account.html",
    "app?kind=functions&q=shipping": "shipping_note",
    "app?kind=entities": "order_items",
    "app?kind=classes": "NewOrder",
    "access": "password_hash",
    "tokens": "New token",
    "connections": "Nobody has connected",
    "audit": "console/access",
}
UNLABELLED = """[...document.querySelectorAll('input:not([type=hidden]), select, textarea')]
    .filter(control => !control.labels.length && !control.ariaLabel).map(control => control.name)"""


@pytest.fixture(scope="module")
def demo():
    with serving(command="demo") as running:
        yield running
        assert "Traceback" not in running.stderr


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 320)])
def test_every_page_fits_and_is_labelled(browser, demo, scheme, width):
    options = {"color_scheme": scheme, "viewport": {"width": width, "height": 700}}
    with signed_in(browser, f"{demo.url}/console/", **options) as page:
        for address, expected in PAGES.items():
            page.goto(address)
            assert expected in page.inner_text("main"), address
            assert page.evaluate("document.documentElement.scrollWidth") <= width, address
            assert page.evaluate(UNLABELLED) == [], address
        red = page.evaluate("parseInt(getComputedStyle(document.body).backgroundColor.slice(4))")
        assert (red < 50) == (scheme == "dark")


def test_jpql_gives_the_rows_of_sql_and_a_view_opens(browser, demo):
    with signed_in(browser, f"{demo.url}/console/") as page:
        page.goto("playground")
        page.get_by_label("Query").fill("SELECT COUNT(o) FROM Order o WHERE o.customer.country = 'Vietnam'")
        page.get_by_label("Language").select_option("JPQL")
        press(page, "Run")
        [[count]] = demo.rows(
            "SELECT COUNT(*) FROM orders o JOIN customers c ON c.id = o.customer_id WHERE country = 'Vietnam'"
        )
        assert cells(page) == [[str(count)]]
        page.get_by_text("The SQL that ran").click()
        assert "JOIN" in page.inner_text("details pre")

        page.goto("app?q=checkout_several")
        page.locator("summary").click()
        assert "storefront.py" in page.inner_text("details")


def test_an_artifact_can_be_downloaded(browser, demo):
    with signed_in(browser, f"{demo.url}/console/") as page:
        page.goto("tools?name=get_sql_scripts")
        press(page, "Run")
        with page.expect_download() as download:
            page.get_by_role("link", name="Download").click()
        assert "CREATE TABLE orders" in download.value.path().read_text("utf-8")


def test_the_printed_link_signs_in(browser, demo):
    with tab(browser) as page:
        page.goto(demo.wait_for(r"http://\S+/console/\S+")[0], wait_until="commit")
        page.get_by_role("heading", name="Connect").wait_for()
        assert page.inner_text(".who span") == "demo"
