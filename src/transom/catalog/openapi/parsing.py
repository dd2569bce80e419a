"""Turns the bytes of a document into JSON values."""

import json
import re
from functools import cache
from typing import Any

from transom.errors import ConfigurationError

MAX_BYTES = 32 * 2**20
MAX_VALUES = 3_000_000
MAX_DEPTH = 200
#: YAML 1.2, which OpenAPI prescribes. PyYAML's own rules make `no` a boolean and `2024-01-31` a date.
_PLAIN_SCALARS = {
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(?:0|[1-9][0-9]{0,99})",
    "float": r"[-+]?(?:[0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=[eE]))(?:[eE][-+]?[0-9]{1,2})?",
    "null": r"~|null|Null|NULL|",
    "merge": r"<<",
}
#: Where YAML needs an ordinary one. It fails only at the next line.
_NO_BREAK_SPACE = re.compile(r"(?m)^ *(?:- )?(?:[\w$]+:)?\xa0")
#: Half of an emoji, as left where JavaScript cut a text. `json` would let it in, and no answer can hold it.
_HALF_CHARACTER = re.compile(r"(?i)(\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|\\ud[89a-f][0-9a-f]{2}")


class DocumentError(ConfigurationError):
    """The text continues a sentence that begins with the document's name."""


def parse(content: bytes) -> Any:
    if len(content) > MAX_BYTES:
        raise DocumentError(f"is larger than the limit of {MAX_BYTES // 2**20} MB")
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError:
        raise DocumentError("is not UTF-8 text. Save it as UTF-8") from None
    # A rough count, before each two or three bytes become an object of fifty.
    if max(sum(map(text.count, ",[{")), text.count("\n")) > MAX_VALUES:
        raise DocumentError(f"has more than {MAX_VALUES:,} values")
    if not text.lstrip().startswith(("{", "//", "/*")):
        return _parse_yaml(text)
    try:
        return json.loads(_HALF_CHARACTER.sub(lambda found: found[1] or r"\ufffd", text), strict=False)
    except ValueError as error:
        raise DocumentError(f"is not valid JSON: {error}") from None
    except RecursionError:
        raise DocumentError("is nested too deeply") from None


def _parse_yaml(text: str) -> Any:
    import yaml

    try:
        _check_expansion(text)
        return yaml.load(text, _loader())
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        # The character is quoted, since a tab or a no-break space cannot be seen.
        place = f" at {text[mark.index : mark.index + 1]!r} in line {mark.line + 1}" if mark else ""
        if space := _NO_BREAK_SPACE.search(text):
            line = text.count("\n", 0, space.end()) + 1
            place += f". Line {line} has a no-break space"
        raise DocumentError(f"is not valid YAML: {error.problem}{place}") from None
    except (yaml.YAMLError, ValueError, KeyError) as error:
        raise DocumentError(f"is not valid YAML: {str(error).splitlines()[0]}") from None


def _check_expansion(text: str) -> None:
    """Count the values that aliases would expand to, before anything is built."""
    import yaml

    sizes: dict[str | None, int] = {}
    unfinished: list[tuple[str | None, int]] = []
    total = 0
    for event in yaml.parse(text, _loader()):
        if isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = 1
            total += 1
        elif isinstance(event, yaml.CollectionStartEvent):
            unfinished.append((event.anchor, total))
            # A value that holds itself never ends.
            sizes[event.anchor] = MAX_VALUES
            total += 1
            if len(unfinished) > MAX_DEPTH:
                raise DocumentError("is nested too deeply")
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = unfinished.pop()
            sizes[anchor] = total - before
        elif isinstance(event, yaml.AliasEvent):
            total += sizes.get(event.anchor, 0)
        if total > MAX_VALUES:
            raise DocumentError(f"has more than {MAX_VALUES:,} values once its aliases are expanded")


@cache
def _loader() -> Any:
    import yaml

    def mapping(loader: Any, node: Any) -> dict[str, Any]:
        paths = set()
        for key, _ in node.value:
            # The second would silently take the place of the first one's operations.
            if (name := loader.construct_scalar(key)).startswith("/") and name in paths:
                raise yaml.MarkedYAMLError(problem="a path is written twice", problem_mark=key.start_mark)
            paths.add(name)
        loader.flatten_mapping(node)
        # Keys stay as they were written: a status such as 200 is a string.
        return {loader.construct_scalar(key): loader.construct_object(value) for key, value in node.value}

    base = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    loader: Any = type("Loader", (base,), {"yaml_implicit_resolvers": {}})
    for kind, pattern in _PLAIN_SCALARS.items():
        loader.add_implicit_resolver(f"tag:yaml.org,2002:{kind}", re.compile(rf"(?:{pattern})\Z"), None)
    loader.add_constructor("tag:yaml.org,2002:map", mapping)
    for kind in ("timestamp", "binary", "merge"):
        loader.add_constructor(f"tag:yaml.org,2002:{kind}", base.construct_yaml_str)
    return loader
