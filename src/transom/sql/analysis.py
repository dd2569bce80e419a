"""Takes one text through the layers that read it: lexer, screening, outline, parser and resolver."""

from collections.abc import Callable
from dataclasses import dataclass

from transom.sql.columns import Columns
from transom.sql.lexer import Piece, Token, tokenize
from transom.sql.lookup import Lookup
from transom.sql.outline import Outline, Relation, outline
from transom.sql.resolver import Resolver
from transom.sql.routines import Routines
from transom.sql.scopes import Exposure, Output
from transom.sql.screening import screen
from transom.sql.structure import parse


@dataclass(frozen=True, slots=True)
class Analysis:
    tokens: list[Token]
    found: Outline
    columns: Columns
    resolver: Resolver
    output: Output


def statement(pieces: list[Piece], lookup: Lookup) -> list[Token]:
    tokens = tokenize(pieces, lookup.dialect)
    return tokens[:-1] if tokens and tokens[-1].key == ";" else tokens


def name_of(relation: Relation, tokens: list[Token]) -> list[Token]:
    return [tokens[index] for index in relation.name[::2]]


def analyse(
    pieces: list[Piece],
    lookup: Lookup,
    expose: Callable[[list[Token]], Exposure],
    routines: Routines | None,
    *,
    computes: bool = False,
) -> Analysis:
    """`routines` is None for the owner's own SQL, which may call anything."""
    tokens = statement(pieces, lookup)
    screen(tokens, lookup.dialect)
    found = outline(tokens, lookup.dialect)
    if routines is not None:
        routines.check_calls(tokens, found)
    columns = Columns(pieces, tokens, parse(pieces, tokens, found, lookup.dialect), lookup)
    resolver = Resolver(columns, found, lambda relation: expose(name_of(relation, tokens)), computes=computes)
    output = resolver.run()
    if routines is not None:
        routines.check_resolved(resolver)
    return Analysis(tokens, found, columns, resolver, output)
