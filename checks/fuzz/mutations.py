"""Changes that keep most of an input's form, so that it gets past the first check that it meets."""

import json
import re

_TOKEN = re.compile(r"\s*(?:'[^']*'|\w+|\S)")
ODD_TOKENS = ["''", "'é'", "0", "-1", "1.5", "1e999", "9" * 30, "9" * 5000, "NULL", "()", "*", ".", "²", "İ"]
ODD_VALUES = [
    *(None, True, False, 0, -1, 1.5, 5.0, 2**31, 2**63, -(2**64), 10**400, 1e308),
    *("", " ", "\0", "\ud800", "é" * 300, "%", "{", "(", "a\r\nb", "#", "#/", "9" * 5000, "²", "//["),
    *([], {}, [None], [[]], [{}], {"": None}),
]


class Tokens:
    """Drops, repeats and swaps runs of tokens, taking new ones from the seeds."""

    def __init__(self, seeds):
        self._donors = [_TOKEN.findall(seed) for seed in seeds if seed.strip()]

    def __call__(self, text, random):
        tokens, donor = _TOKEN.findall(text), random.choice(self._donors)
        start, source = random.randint(0, len(tokens)), random.randrange(len(donor))
        end = start + random.choice((0, 1, 1, 1, 2, 3, 6))
        tokens[start:end] = random.choice(
            (
                [],
                donor[source : source + 1],
                donor[source : source + random.randint(1, 8)],
                donor[source:],
                ["(", *donor, ")"],
                ["(", *tokens[start:end], ")"],
                tokens[start:end] * random.choice((2, 2, 3, 40)),
                [" ", random.choice(ODD_TOKENS), " "],
            )
        )
        return "".join(tokens)


class Trees:
    """Replaces, drops and adds members of a JSON value, taking new ones from the seeds."""

    def __init__(self, seeds):
        self._donors = [(key, parent[key]) for seed in seeds for parent, key in _places(json.loads(seed))]
        self._tokens = Tokens(seeds)

    def __call__(self, text, random):
        try:
            root = json.loads(text)
            parent, key = random.choice(list(_places(root)))
        except (ValueError, IndexError, RecursionError):
            return self._tokens(text, random)
        name, donated = random.choice(self._donors)
        value, choice = random.choice((donated, random.choice(ODD_VALUES))), random.random()
        if choice < 0.1:
            del parent[key]
        elif choice < 0.4 and isinstance(parent, dict):
            parent[str(name)] = value
        elif choice < 0.5 and isinstance(parent[key], str) and isinstance(value, str):
            cut = random.randint(0, len(parent[key]))
            parent[key] = parent[key][:cut] + value + parent[key][cut:]
        else:
            parent[key] = value
        return json.dumps(root)


def _places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])
