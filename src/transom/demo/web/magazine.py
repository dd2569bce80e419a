"""The magazine's pages."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from transom.demo.web.visitors import Form, SignedIn, Visitor, templates

router = APIRouter(prefix="/articles", default_response_class=HTMLResponse, include_in_schema=False)


@router.get("")
def articles_page(request: Request, reader: Visitor, q: str = "") -> Response:
    articles = request.app.state.magazine.search(q, reader and reader.id)
    return templates.TemplateResponse(request, "articles.html", {"articles": articles})


@router.get("/{slug}")
def article_page(request: Request, slug: str, reader: Visitor) -> Response:
    """An article, or its paywall."""
    article = request.app.state.magazine.read(slug, reader and reader.id)
    return templates.TemplateResponse(request, "article.html", {"article": article})


@router.post("/{slug}/purchase")
def buy_article(request: Request, slug: str, form: Form, reader: SignedIn) -> Response:
    receipt = request.app.state.magazine.purchase(slug, reader.id)
    return RedirectResponse(f"/articles/{receipt.slug}", 303)
