"""The paywall as MCP tools. Each names the caller and calls the service that the shop's pages call."""

from collections.abc import Iterator
from contextlib import contextmanager

from transom import Context, Server, ToolError
from transom.demo.services import ShopError
from transom.demo.services.articles import Magazine, Reading, Receipt, Teaser


def add_tools(mcp: Server, magazine: Magazine) -> None:
    @mcp.tool(title="Search articles", read_only=True, scopes=["articles:search"])
    def search_articles(ctx: Context, query: str = "") -> list[Teaser]:
        """Find magazine articles by words in the title or summary. An empty query lists all."""
        return magazine.search(query, customer(ctx))

    @mcp.tool(title="Read an article", read_only=True, scopes=["articles:read"])
    def get_article(slug: str, ctx: Context) -> Reading:
        """Read an article. The body of a premium one is null until purchase_article has bought it."""
        with refusals():
            return magazine.read(slug, customer(ctx))

    def preview(slug: str, ctx: Context) -> str:
        with refusals():
            quote = magazine.quote(slug, customer(ctx))
        if not quote.charged:
            return f"You can already read “{quote.title}”, so nothing will be charged."
        return (
            f"Buy “{quote.title}” for ${quote.charged}, which leaves ${quote.wallet_balance} in your wallet."
        )

    @mcp.tool(title="Buy an article", read_only=False, scopes=["articles:purchase"], preview=preview)
    def purchase_article(slug: str, ctx: Context) -> Receipt:
        """Buy a premium article with the caller's wallet. Nobody pays twice for one article."""
        with refusals():
            return magazine.purchase(slug, customer(ctx))


def customer(ctx: Context) -> int | None:
    """Identity comes from the token, never from an argument."""
    return int(ctx.principal.user) if ctx.principal.user else None


@contextmanager
def refusals() -> Iterator[None]:
    """The caller reads a `ToolError`. Any other exception is logged and hidden."""
    try:
        yield
    except ShopError as error:
        raise ToolError(str(error)) from None
