"""The grammar of statements."""

from transom.sql.jpql.grammar import ExpressionGrammar
from transom.sql.jpql.problems import Problem, unsupported
from transom.sql.jpql.syntax import Declaration, Item, Node, Ordering, Query, Select, SetOperation

MAX_BRANCHES = 50
#: After an entity or a select item, these go on with the query and do not declare a variable.
_GOES_ON = frozenset(
    """FROM WHERE HAVING JOIN INNER LEFT RIGHT FULL CROSS NATURAL ON USING WITH UNION INTERSECT EXCEPT
    LIMIT OFFSET FETCH FOR INTO OVER FILTER ILIKE SELECT""".split()  # noqa: SIM905
)
_WRITES = ("UPDATE", "DELETE", "INSERT", "MERGE", "CREATE", "DROP", "ALTER", "TRUNCATE")


def parse(text: str, *, allow_semicolon: bool = True) -> Query:
    return _Parser(text).statement(allow_semicolon)


class _Parser(ExpressionGrammar):
    _branches = 0

    def statement(self, allow_semicolon: bool) -> Query:
        if self.token.key in _WRITES:
            summary = f"{self.token.key} is not allowed: a query only reads."
            raise Problem("refused", summary, self.token.at, "Send one SELECT.")
        query = self._ordered()
        if self.token.key == ";" and not (allow_semicolon and self.peek().kind == "end"):
            raise Problem("refused", "A semicolon is not allowed here.", self.token.at, "Send one SELECT.")
        self.accept(";")
        if self.token.kind != "end":
            self.fail(
                "the next clause or the end of the query",
                "The order is SELECT, FROM, WHERE, GROUP BY, HAVING, ORDER BY.",
            )
        return query

    def select(self) -> Select:
        at, distinct, items = self.token.at, False, []
        if self.token.key != "FROM":
            self.expect("SELECT")
            distinct = self.peek().key != "." and self.accept("DISTINCT")
            items = [item for items in self.listed(self._items) for item in items]
        self.expect("FROM")
        declarations = [each for several in self.listed(self._declarations) for each in several]
        where = self.expression() if self.accept("WHERE") else None
        groups = self.listed(self.expression) if self.accept("GROUP") and self.expect("BY") else []
        having = self.expression() if self.accept("HAVING") else None
        return Select(at, distinct, items, declarations, where, groups, having)

    def _ordered(self) -> Query:
        query = self._intersection()
        while self.token.key in ("UNION", "EXCEPT"):
            query = SetOperation(self.token.at, self._set_operator(), query, self._intersection())
        if self.accept("ORDER"):
            self.expect("BY")
            query.order = self.listed(self._ordering)
        return query

    def _intersection(self) -> Query:
        query = self._branch()
        while self.token.key == "INTERSECT":
            query = SetOperation(self.token.at, self._set_operator(), query, self._branch())
        return query

    def _set_operator(self) -> str:
        self._branches += 1
        if self._branches >= MAX_BRANCHES:
            raise Problem("refused", f"The query joins more than {MAX_BRANCHES} SELECTs.", self.token.at)
        return self.advance().key + (" ALL" if self.accept("ALL") else "")

    def _branch(self) -> Query:
        if not self.accept("("):
            return self.select()
        self.descend()
        query = self._ordered()
        self.expect(")")
        self.ascend()
        return query

    def _items(self) -> list[Item]:
        """A constructor stands for its arguments."""
        if self.token.key != "NEW" or self.peek().kind != "word" or self.peek(2).key not in (".", "("):
            return [self._item()]
        self.advance()
        self.path()
        self.expect("(")
        items = self.listed(self._item)
        self.expect(")")
        self._variable()
        return items

    def _item(self) -> Item:
        start = self.token.at
        expression = self.expression()
        text = " ".join(self.text[start : self.token.at].split())
        return Item(expression, self._variable(), text)

    def _variable(self) -> str | None:
        key = self.token.key
        if self.accept("AS"):
            return self.name("a variable")
        if self.token.kind not in ("word", "name") or key in _GOES_ON:
            return None
        return None if key in ("ORDER", "GROUP") and self.peek().key == "BY" else self.name("a variable")

    def _declarations(self) -> list[Declaration]:
        if self.token.key == "IN" and self.peek().key == "(":
            self.advance()
            self.advance()
            target = self.path()
            self.expect(")")
            found = [Declaration(target.at, target, self._variable(), ",")]
        else:
            if self.token.key == "IN" and self.peek(2).key == ".":
                self.advance()
            found = [self._declared(",")]
        while self.token.key in ("JOIN", "INNER", "LEFT"):
            outer = self.choose("INNER", "LEFT") == "LEFT"
            if outer:
                self.accept("OUTER")
            self.expect("JOIN")
            if self.peek().key != ".":
                self.accept("FETCH")
            found.append(self._declared("LEFT JOIN" if outer else "JOIN"))
        return found

    def _declared(self, join: str) -> Declaration:
        if self.token.key == "(":
            raise unsupported("A subquery in FROM", self.token.at)
        target = self.path("an entity" if join == "," else "a relation or an entity")
        variable = self._variable()
        condition: Node | None = self.expression() if join != "," and self.accept("ON") else None
        return Declaration(target.at, target, variable, join, condition)

    def _ordering(self) -> Ordering:
        expression, descending = self.expression(), self.choose("ASC", "DESC") == "DESC"
        return Ordering(
            expression, descending, self.expect("FIRST", "LAST") if self.accept("NULLS") else None
        )
