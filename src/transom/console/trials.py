"""Trying one tool, resource or prompt: its form, the questions that it asks, and its result."""

import re
import secrets
import time
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from transom.console.forms import Input, inputs_for, values_of
from transom.console.rendering import pretty
from transom.console.results import Block, Grid, blocks_of, grid_of
from transom.console.visit import Visit
from transom.errors import ToolError
from transom.events.names import completion_event
from transom.protocol.messages import Json
from transom.runtime.inputs import ANSWER_SECONDS
from transom.runtime.offers import Offer
from transom.runtime.writes.schemas import KEY, TOKEN

_METHODS = {"tool": "tools/call", "resource": "resources/read", "prompt": "prompts/get"}
_EXTRA = Input(
    "More arguments", "extra", "json", "object", description="Any that the schema omits.", placeholder="{…}"
)


class Question(NamedTuple):
    message: str
    inputs: list[Input]


class Asking(NamedTuple):
    questions: list[Question]
    #: The call, signed, so that what is confirmed is what was previewed.
    pending: str


class Outcome(NamedTuple):
    failed: bool
    blocks: list[Block]
    grid: Grid | None
    raw: Json
    milliseconds: float


class Trial:
    def __init__(self, visit: Visit, offer: Offer) -> None:
        self._visit = visit
        self._offer = offer
        self._scheduler = visit.request.scheduler
        self._purpose = f"console call {visit.session.nonce} {offer.kind} {offer.name}"
        self.inputs = _inputs_of(offer)

    async def suggest(self) -> None:
        """Fill in the values that the offer's completion handlers propose."""
        offer, events = self._offer, self._visit.hub.registry.snapshot.events
        reference = {"type": f"ref/{offer.kind}", "uri" if offer.kind == "resource" else "name": offer.name}
        for each in self.inputs if offer.kind != "tool" else ():
            if completion_event(offer.name, each.name) in events:
                params = {"ref": reference, "argument": {"name": each.name, "value": ""}}
                result = await self._visit.call("completion/complete", params)
                each.suggestions = result["completion"]["values"]

    async def run(self) -> Asking | Outcome:
        if self._visit.fields["pending"]:
            return await self._send(await self._answered())
        arguments = values_of(self.inputs, self._visit.fields)
        extra = arguments.pop(_EXTRA.name, {}) if _EXTRA in self.inputs else {}
        if not isinstance(extra, dict):
            raise ToolError(f"{_EXTRA.name} must be a JSON object.")
        arguments = extra | arguments
        if self._offer.kind == "resource":
            return await self._send({"uri": _expanded(self._offer.name, arguments)})
        params = {"name": self._offer.name, "arguments": arguments}
        if self._offer.kind == "tool" and await self._could_act_unasked(arguments):
            message = f"Run {self._offer.name}? It may change data, and has no preview.\n{pretty(arguments)}"
            return await self._ask(params, {"run": {"message": message}})
        return await self._send(params)

    async def _could_act_unasked(self, arguments: Json) -> bool:
        """A host asks before such a call, so the console does too."""
        offer: Offer | None = self._offer
        if self._offer.options.get("delegates") and not self._offer.read_only:
            directory = self._visit.hub.directory
            offer = await directory.find("tool", str(arguments.get("name")), self._visit.context())
        return offer is None or not (offer.read_only or (offer.is_write and offer.confirms))

    async def _send(self, params: Json) -> Asking | Outcome:
        began = time.perf_counter()
        result = await self._visit.call(_METHODS[self._offer.kind], params)
        if result.get("resultType") == "input_required":
            asked = {key: request["params"] for key, request in result["inputRequests"].items()}
            return await self._ask(params | {"requestState": result["requestState"]}, asked)
        return Outcome(
            bool(result.get("isError")),
            blocks_of(result, self._visit.base_url),
            grid_of(result.get("structuredContent")),
            result,
            (time.perf_counter() - began) * 1000,
        )

    async def _ask(self, params: Json, asked: dict[str, Json]) -> Asking:
        call = [params, asked, secrets.token_hex(16)]
        pending = await self._visit.hub.signer.sign(call, self._purpose, self._scheduler)
        return Asking(list(_questions(asked).values()), pending)

    async def _answered(self) -> Json:
        hub, fields = self._visit.hub, self._visit.fields
        call = await hub.signer.read(fields["pending"], self._purpose, ANSWER_SECONDS, self._scheduler)
        if call is None:
            raise ToolError("The question has expired. Nothing was done.", hint="Send the form again.")
        params: Json = call[0]
        agreed = fields["answer"] == "accept"
        if "requestState" in params:
            responses = {
                key: {"action": "accept", "content": values_of(question.inputs, fields)}
                if agreed
                else {"action": "decline"}
                for key, question in _questions(call[1]).items()
            }
            return params | {"inputResponses": responses}
        if not await self._scheduler.blocking(hub.state.actions.claim, [call[2]], "console", ANSWER_SECONDS):
            raise ToolError("This question has been answered already, so the call was not sent again.")
        if not agreed:
            raise ToolError("You did not confirm. Nothing was done.")
        return params


def _inputs_of(offer: Offer) -> list[Input]:
    if offer.kind == "tool":
        schema = offer.public["inputSchema"]
        own = offer.inputs.schema["properties"]
        inputs = [each for each in inputs_for(schema) if each.name in own or each.name not in (TOKEN, KEY)]
        return inputs if inputs or schema.get("additionalProperties") is False else [_EXTRA]
    optional = offer.name.partition("{?")[2].removesuffix("}").split(",")
    described = offer.public.get("arguments") or [
        {"name": name, "required": name not in optional} for name in offer.argument_names
    ]
    properties = {
        each["name"]: {"type": "string", "description": each.get("description", "")} for each in described
    }
    required = [each["name"] for each in described if each.get("required")]
    return inputs_for({"properties": properties, "required": required})


def _questions(asked: dict[str, Json]) -> dict[str, Question]:
    return {
        key: Question(params["message"], inputs_for(params.get("requestedSchema", {}), f"answer-{number}"))
        for number, (key, params) in enumerate(asked.items())
    }


def _expanded(template: str, values: dict[str, Any]) -> str:
    def fill(match: re.Match[str]) -> str:
        operator, names = match.groups()
        if operator != "?":
            return quote(values.get(names, ""), safe="/" if operator else "")
        query = urlencode({name: values[name] for name in names.split(",") if name in values})
        return query and f"?{query}"

    return re.sub(r"\{([+?]?)([\w,]+)\}", fill, template)
