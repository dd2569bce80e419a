"""Running a handler wherever its kind must run."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from transom.events.registry import Registration
from transom.runtime.context import Context

Function = TypeVar("Function", bound=Callable[..., Any])


def portable(handler: Function) -> Function:
    """Mark an async handler that awaits only `ctx.scheduler`, and so needs no loop and no thread."""
    handler.__dict__["portable"] = True
    return handler


def is_portable(handler: Callable[..., Any]) -> bool:
    return getattr(handler, "portable", False)


class Invoker:
    async def invoke(self, entry: Registration, data: Any, ctx: Context) -> Any:
        handler = entry.handler
        if is_portable(handler):
            return await handler(data, ctx)
        ctx.cancellation.check()
        if entry.is_async:
            return await ctx.scheduler.foreign(handler(data, ctx), ctx.cancellation)
        result = await ctx.scheduler.blocking(handler, data, ctx)
        # A plain decorator around an async function hides that it is one.
        if inspect.iscoroutine(result):
            return await ctx.scheduler.foreign(result, ctx.cancellation)
        return result
