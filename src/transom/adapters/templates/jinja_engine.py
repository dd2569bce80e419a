"""One Jinja environment."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from jinja2 import BaseLoader, Environment, TemplateNotFound, TemplateSyntaxError, defaults, nodes

from transom.adapters.source import qualified_name, short_path
from transom.adapters.templates.files import check_size, is_template_name, unreadable
from transom.adapters.templates.functions import function_item, is_function
from transom.adapters.templates.invoking import GLOBAL_NAME
from transom.adapters.templates.jinja_outline import JinjaReader
from transom.adapters.templates.outline import Outline, Source, TemplateProblem, contained
from transom.adapters.templates.processors import provided_names


class JinjaEngine:
    language = "jinja2"

    def __init__(
        self, environment: Environment, processors: Iterable[Any] = (), given: Mapping[str, str] | None = None
    ) -> None:
        """`given` has the variables that the framework passes to every template."""
        self._environment = environment
        self._processors = processors
        self._given = given or {}
        self._sources: dict[str, list[Source]] = {}

    def names(self) -> Iterable[str]:
        return filter(is_template_name, dict.fromkeys(_listed(self._environment.loader)))

    def sources(self, name: str) -> Sequence[Source]:
        if name not in self._sources:
            try:
                text, file, _ = (self._environment.loader or BaseLoader()).get_source(self._environment, name)
                self._sources[name] = [Source(name, file, text)]
            except TemplateNotFound:
                self._sources[name] = []
            except (OSError, UnicodeError) as error:
                raise unreadable(error) from None
        return self._sources[name]

    def outline(self, source: Source) -> Outline:
        return JinjaReader(source.text or "", self._function_names).outline(self._parse(source))

    def global_names(self) -> Mapping[str, str]:
        return dict.fromkeys(self._environment.globals, "environment") | {
            **self._given,
            **provided_names(self._processors),
        }

    def functions(self) -> Iterator[dict[str, Any]]:
        environment = self._environment
        tables: list[tuple[str, Mapping[str, Any], Mapping[str, Any]]] = [
            ("filter", environment.filters, vars(defaults)["DEFAULT_FILTERS"]),
            ("test", environment.tests, vars(defaults)["DEFAULT_TESTS"]),
            ("global", environment.globals, defaults.DEFAULT_NAMESPACE),
        ]
        for kind, functions, stock in tables:
            for name, function in functions.items():
                is_stock = name in stock and stock[name] is function
                yield _item(name, kind, function) | ({"builtin": True} if is_stock else {})
        for extension in environment.extensions.values():
            for tag in sorted(extension.tags):
                yield function_item(tag, "tag", extension) | {"signature": f"{{% {tag} ... %}}"}
        for name in self.names():
            # A template that cannot be parsed is reported among the templates.
            with suppress(TemplateProblem), contained(name):
                for source in self.sources(name):
                    yield from self._macros(source)

    @cached_property
    def _function_names(self) -> set[str]:
        return {
            GLOBAL_NAME,
            *(name for name, value in self._environment.globals.items() if is_function(value)),
        }

    def _parse(self, source: Source) -> nodes.Template:
        check_size(len(source.text or ""))
        try:
            return self._environment.parse(source.text or "", source.name)
        except TemplateSyntaxError as error:
            raise TemplateProblem(error.message or "Invalid syntax.", error.lineno) from None

    def _macros(self, source: Source) -> Iterator[dict[str, Any]]:
        if "macro" not in (source.text or ""):
            return
        for macro in self._parse(source).body:
            if isinstance(macro, nodes.Macro) and not macro.name.startswith("_"):
                item: dict[str, Any] = {"name": macro.name, "kind": "macro", "signature": _signature(macro)}
                if doc := _comment_above(source.text or "", macro.lineno):
                    item["doc"] = doc
                item |= {"template": source.name, "load": f'{{% from "{source.name}" import {macro.name} %}}'}
                item |= {"file": short_path(source.file), "line": macro.lineno} if source.file else {}
                yield item | {"origin": "discovered"}


def _listed(loader: BaseLoader | None) -> Iterator[str]:
    """A loader that cannot list its templates must not hide those of the loaders beside it."""
    if members := getattr(loader, "loaders", None):
        for member in members:
            yield from _listed(member)
    elif loader:
        with suppress(TypeError):
            yield from loader.list_templates()


def _item(name: str, kind: str, function: Any) -> dict[str, Any]:
    if kind == "global" and not is_function(function):
        return {"name": name, "kind": kind, "type": qualified_name(type(function)), "origin": "discovered"}
    # Jinja's own async filters are marked for a context that only their wrapper takes.
    takes_context = hasattr(getattr(function, "__wrapped__", function), "jinja_pass_arg")
    return function_item(name, kind, function, [0] if takes_context else [])


def _signature(macro: nodes.Macro) -> str:
    values = [f"={value.value!r}" if isinstance(value, nodes.Const) else "=..." for value in macro.defaults]
    values = [""] * (len(macro.args) - len(values)) + values
    arguments = (argument.name + value for argument, value in zip(macro.args, values, strict=True))
    return f"{macro.name}({', '.join(arguments)})"


def _comment_above(text: str, line: int) -> str:
    above = "\n".join(text.split("\n")[: line - 1]).rstrip()
    comment = above.rpartition("{#")[2] if above.endswith("#}") else ""
    return " ".join(re.sub(r"^-|-?#}$", "", comment).split())
