"""The steps that every tool call passes, whoever makes it."""

import msgspec

from transom.errors import ToolError
from transom.protocol.encoding import plain
from transom.protocol.errors import ProtocolError
from transom.protocol.messages import Json
from transom.runtime.context import Context
from transom.runtime.faults import log, masked
from transom.runtime.invocation import Invoker
from transom.runtime.offers import Offer
from transom.runtime.results import Result, tool_result
from transom.runtime.validation import Validator


class ToolRunner:
    def __init__(self, invoker: Invoker) -> None:
        self._invoker = invoker

    async def run(self, offer: Offer, arguments: Json, ctx: Context) -> Json:
        """Run a tool that `Directory.find` gave for this caller. Failures come back as `isError`."""
        try:
            arguments = offer.inputs.arguments(arguments)
            result = tool_result(await self._invoker.invoke(offer.action, arguments, ctx))
            if offer.outputs and not result["isError"]:
                _check_output(offer.name, offer.outputs, result)
        except ProtocolError:
            raise
        except (Exception, SystemExit) as error:
            return offer.fail(masked(error, f"the tool {offer.name}", ctx))
        return result


def _check_output(name: str, outputs: Validator, result: Json) -> None:
    if isinstance(result, Result) and result.data is not None:
        # Members that are already JSON, such as a query's rows, are not decoded again.
        data = {key: value for key, value in result.data.items() if not isinstance(value, msgspec.Raw)}
    elif "structuredContent" in result:
        data = result["structuredContent"]
    else:
        raise ToolError(f"The handler of {name} has an outputSchema but returned no structuredContent.")
    data = msgspec.to_builtins(data, str_keys=True, enc_hook=plain)
    if not outputs.accepts(data):
        # The problems quote the values, which the owner may not have meant to show.
        log.error("The result of %s does not fit its outputSchema: %s", name, outputs.problems(data))
        raise ToolError(f"The handler of {name} returned a result that does not fit its outputSchema.")
