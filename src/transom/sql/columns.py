"""Ties each column reference to the source that it reads."""

from sqlglot import exp

from transom.sql.keywords import words
from transom.sql.lexer import Piece, Token
from transom.sql.lookup import Lookup
from transom.sql.plan import QueryError
from transom.sql.quoting import fold
from transom.sql.scopes import NO_SECRETS, Field, Scope, Source
from transom.sql.screening import refusal
from transom.sql.structure import Structure, not_understood, syntax_error

#: Bare words that sqlglot takes for columns among a function's arguments.
_NOT_COLUMNS = words("""
    CURRENT_CATALOG CURRENT_DATE CURRENT_ROLE CURRENT_SCHEMA CURRENT_TIME CURRENT_TIMESTAMP CURRENT_USER DATE
    DATETIME DAY HOUR LOCALTIME LOCALTIMESTAMP MICROSECOND MINUTE MONTH NFC NFD NFKC NFKD QUARTER SECOND
    SESSION_USER TIME UTC_DATE UTC_TIME UTC_TIMESTAMP WEEK YEAR
""")


class Columns:
    def __init__(self, pieces: list[Piece], tokens: list[Token], structure: Structure, lookup: Lookup) -> None:
        self.pieces = pieces
        self.tokens = tokens
        self.structure = structure
        self.lookup = lookup
        self.dialect = lookup.dialect
        #: Names that match no column that we know.
        self.unresolved: list[Token] = []
        #: The type of each column reference, by the identity of its node.
        self.types: dict[int, str] = {}
        #: The tokens that were read as names of columns or of their sources.
        self.seen: set[int] = set()
        #: The literals whose values the verdict depends on.
        self.pinned: set[int] = set()

    def ordinal(self, number: exp.Literal) -> int:
        """The position that a number in ORDER BY or GROUP BY means, or 0."""
        slot = self.token(number).slot
        self.pinned.add(slot)
        text = self.pieces[slot][1]
        return int(text) if text.isdigit() and len(text) < 10 else 0

    def syntax_error(self, position: int) -> QueryError:
        return syntax_error(self.pieces, self.tokens[min(position, len(self.tokens) - 1)])

    def token(self, identifier: exp.Expr) -> Token:
        position = self.structure.position(identifier)
        if position < 0:
            raise not_understood()
        self.seen.add(position)
        return self.tokens[position]

    def name(self, identifier: exp.Expr) -> str:
        """The folded name of a column; empty for an alias that is written as a string."""
        token = self.token(identifier)
        return fold(token.value, self.dialect, quoted=token.kind == "name")

    def sources(self, column: exp.Column, scope: Scope) -> list[Source]:
        """The sources that a reference's qualifier can mean, innermost first."""
        qualifier = column.args["table"]
        if self.token(qualifier).kind == "string":
            raise refusal("A string cannot name a table.", "Write the name without those quotes.")
        alias = self.lookup.written(self.token(qualifier))
        found = [source for level in scope.outwards() for source in level.sources if source.alias == alias]
        if schema := column.args.get("db"):
            wanted = self.lookup.written(self.token(schema))
            found = [s for s in found if s.exposure and self.lookup.stored(s.exposure.table.key.schema) == wanted]
        if found:
            found[0].name_tokens.append(self.structure.position(qualifier))
            found[0].schema_tokens += [
                self.structure.position(part) for key in ("catalog", "db") if (part := column.args.get(key))
            ]
        return found

    def resolve(self, column: exp.Column, scope: Scope) -> Field:
        token, name = self.token(column.this), self.name(column.this)
        if not token.is_name:
            raise refusal("A string cannot name a column.", "Write the name without those quotes.")
        if column.args.get("table"):
            found = self._qualified(column, name, scope)
        else:
            found = self._bare(token, name, scope)
        if len(found) == 1:
            self.types[id(column)] = found[0].type
            return found[0]
        if found:
            return Field(name, NO_SECRETS.union(*(known.secrets for known in found)))
        if token.key not in _NOT_COLUMNS:
            self.unresolved.append(token)
        return Field(name)

    def _qualified(self, column: exp.Column, name: str, scope: Scope) -> list[Field]:
        sources = self.sources(column, scope)
        for source in sources[: 1 if self.dialect == "postgresql" else None]:
            if found := source.matches(name):
                return found
        if self.dialect != "postgresql":
            return []
        # PostgreSQL reads `t.name` as the call `name(t)` when t has no such column.
        written = f"{self.token(column.args['table']).value}.{self.token(column.this).value}"
        if not sources:
            summary = f"{written} names a table or alias that is not in the FROM clause."
            raise QueryError("unknown_column", summary)
        if sources[0].is_function or sources[0].is_open:
            raise refusal(
                f"{written} is not a known column, and could call a function.",
                "Name the function's columns in its alias, as in AS t(a, b).",
            )
        raise unknown_column(written)

    def _bare(self, token: Token, name: str, scope: Scope) -> list[Field]:
        found: list[Field] = []
        is_open = False
        for level in scope.outwards():
            found += [output for output in level.outputs if output.name == name]
            if own := [known for source in level.sources for known in source.matches(name)]:
                return own + [output for output in found if output.secrets and output not in own]
            is_open = is_open or any(source.is_open for source in level.sources)
        if self.dialect == "postgresql":
            for source in (s for level in scope.outwards() for s in level.sources if s.alias == name):
                source.starred = True
                return [Field("", source.secrets, "record")]
        if self.dialect == "sqlite" and token.text[0] == '"' and not found and not is_open:
            # SQLite would take it for a string, and answer wrongly without a word.
            raise unknown_column(token.text)
        return found


def unknown_column(written: str) -> QueryError:
    return QueryError("unknown_column", f"Column {written[:200]} does not exist.")
