"""How a request ended, in the words of the audit trail."""

from typing import Any, NamedTuple

from transom.protocol import errors, revisions
from transom.protocol.errors import ProtocolError
from transom.runtime.context import Context
from transom.runtime.state import Outcome

_REFUSALS = (errors.METHOD_NOT_FOUND, errors.FORBIDDEN, errors.RATE_LIMITED)


class Verdict(NamedTuple):
    outcome: Outcome
    detail: str | None = None


OK = Verdict("ok")


def verdict_of(ctx: Context, result: Any, error: ProtocolError | None) -> Verdict:
    """What the pipeline noted as `outcome` and `detail` wins over what the answer suggests."""
    facts = ctx.facts
    outcome: Outcome
    if error:
        outcome = (
            "cancelled"
            if error.code == errors.CANCELLED
            else "refused"
            if error.code in _REFUSALS
            else "error"
        )
        return Verdict(facts.get("outcome", outcome), error.message)
    if result.get("isError"):
        outcome = "error"
    else:
        outcome = "pending" if result.get("resultType") == "input_required" else "ok"
    outcome, detail = facts.get("outcome", outcome), facts.get("detail")
    return OK if outcome == "ok" and detail is None else Verdict(outcome, detail)


def subject_of(ctx: Context) -> str | None:
    """The tool, prompt or resource that a request is about."""
    name = ctx.facts.get("name") or ctx.request.params.get(revisions.NAMED_BY.get(ctx.request.method, "name"))
    return name if isinstance(name, str) else None


def client_of(ctx: Context) -> str | None:
    """What the client says it is, which nothing verifies."""
    session = ctx.peer.session
    info = ctx.request.meta.get(revisions.CLIENT_KEY) or (session and session.client)
    if isinstance(info, dict):
        return f"{info.get('name', '')} {info.get('version', '')}".strip()
    return ctx.peer.headers.get("user-agent") if ctx.peer.headers else None
