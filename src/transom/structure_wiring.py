"""Joins the adapters that read an app to the tools that describe it."""

from functools import partial

from transom.catalog.structure import Sources
from transom.runtime.app import App


def sources_of(app: App) -> Sources:
    from transom.adapters.hooks import event_items
    from transom.adapters.structure.reader import AppReader
    from transom.adapters.structure.template_files import TemplateFiles
    from transom.adapters.structure.views import identify
    from transom.adapters.templates import function_items

    templates = TemplateFiles(app).items
    return Sources(
        AppReader(app), templates, partial(function_items, app), partial(event_items, app), identify
    )
