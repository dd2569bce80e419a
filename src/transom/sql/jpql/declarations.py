"""The FROM clause."""

from transom.sql.jpql.blocks import Block
from transom.sql.jpql.expressions import truth
from transom.sql.jpql.paths import (
    THIS,
    entity_named,
    reach,
    relation_at,
    starts_at_variable,
    subtype_of,
    unknown_start,
)
from transom.sql.jpql.problems import invalid
from transom.sql.jpql.sources import Source
from transom.sql.jpql.syntax import Declaration, Node, Path


def declare(declaration: Declaration, block: Block) -> None:
    target, variable = declaration.target, declaration.variable
    if _is_navigation(target, block):
        source = _joined(declaration, block)
    else:
        if target.names[1:] and declaration.join != "," and not block.model.find(target.text):
            raise unknown_start(target, block)
        entity = entity_named(target, block.model)
        if variable is None and block.sources:
            raise invalid(f"{target.text} needs a variable.", target.at, f"Write {target.text} x.")
        source = block.add(entity, variable or entity.name, declaration.join, target.at)
        variable = variable or THIS
    if variable:
        block.declare(variable, source, declaration.at)
    if declaration.condition:
        _restrict(source, declaration.condition, block)


def _is_navigation(path: Path, block: Block) -> bool:
    """`order.Line` is an entity even beside a variable named `order`, unless that has such a field."""
    if path.treated or not starts_at_variable(path, block):
        return bool(path.treated)
    start = block.variable(path.names[0])
    if start is None:
        return bool(block.sources) or not block.model.find(path.text)
    has_field = path.names[1:] and block.model.members(start.entity).find(path.names[1])
    return bool(has_field or not block.model.find(path.text))


def _joined(declaration: Declaration, block: Block) -> Source:
    path, subtype = declaration.target, None
    if path.treated and not path.names:
        path, subtype = path.treated
    optional = declaration.join == "LEFT JOIN"
    reached = reach(path, block, optional=optional)
    relation = relation_at(reached, block)
    if relation is None:
        hint = "Join a relation, such as o.customer, or an entity with ON."
        raise invalid(f"{path.text} is not a relation.", path.at, hint)
    target = block.model.target(relation)
    target = subtype_of(target, subtype, block.model) if subtype else target
    join = "LEFT JOIN" if optional else "JOIN"
    return block.join(reached.source, relation, target, declaration.variable or relation.name, join, path.at)


def _restrict(source: Source, condition: Node, block: Block) -> None:
    if not source.optional:
        joined = len(block.sources)
        test = truth(condition, block, "ON").atom
        # The joins that its paths need come after this one.
        (source.conditions if len(block.sources) == joined else block.conditions).append(test)
        return
    # Here the joins that its paths need must not drop rows of the query, so they go in a subquery.
    inner = Block(block.compilation, block)
    inner.clause = "LEFT JOIN"
    test = truth(condition, inner, "ON").atom
    inner.conditions.append(test)
    source.conditions += [f"EXISTS (SELECT 1{inner.from_where()})"] if inner.sources else inner.conditions
    source.decided_by = None
