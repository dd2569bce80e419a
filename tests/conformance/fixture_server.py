"""The tools, resources and prompts that the official conformance suite expects, on the public API alone."""

import asyncio
import io
import json
import os
import struct
import wave
import zlib
from itertools import count
from typing import Annotated

from pydantic import Field

from transom import Context, Media, Result, Server, ToolError

mcp = Server("conformance", rate_limit="100000/minute")
AUTHORIZATION = f"Bearer {os.environ['TRANSOM_TOKEN']}".encode()
numbers = count()


async def app(scope, receive, send):
    """The suite cannot authenticate, so the token is added here."""
    if scope["type"] == "http":
        scope["headers"] = [*scope["headers"], (b"authorization", AUTHORIZATION)]
    await mcp.asgi(scope, receive, send)


def one_pixel():
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 1, 1, 8, 2, 0, 0, 0))
    pixel = chunk(b"IDAT", zlib.compress(b"\0\xff\0\0"))
    return Media(b"\x89PNG\r\n\x1a\n" + header + pixel + chunk(b"IEND", b""), "image/png")


def form(**properties):
    fields = {name: {"type": kind} if isinstance(kind, str) else kind for name, kind in properties.items()}
    return {"type": "object", "properties": fields}


def embedded(uri, text):
    return {"type": "resource", "resource": {"uri": uri, "mimeType": "text/plain", "text": text}}


@mcp.tool
def test_simple_text() -> str:
    """Text."""
    return "This is a simple text response for testing."


@mcp.tool
def test_image_content() -> Media:
    """An image."""
    return one_pixel()


@mcp.tool
def test_audio_content() -> Media:
    """A sound."""
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((1, 1, 8000, 0, "NONE", ""))
        sound.writeframes(b"\x80" * 8)
    return Media(file.getvalue(), "audio/wav")


@mcp.tool
def test_embedded_resource() -> Result:
    """A resource."""
    return Result(content=[embedded("test://embedded-resource", "Embedded.")])


@mcp.tool
def test_multiple_content_types() -> Result:
    """Three kinds of content."""
    return Result(content=["Three kinds:", one_pixel(), embedded("test://mixed-content-resource", "Mixed.")])


@mcp.tool
def test_error_handling() -> str:
    """Fails."""
    raise ToolError("This tool intentionally returns an error for testing")


@mcp.tool("test_logging_tool")
@mcp.tool
async def test_tool_with_logging(ctx: Context) -> str:
    """Logs."""
    for message in ("Tool execution started", "Tool processing data", "Tool execution completed"):
        ctx.log("info", message)
        await asyncio.sleep(0.05)
    return "Logged."


@mcp.tool
async def test_tool_with_progress(ctx: Context) -> str:
    """Reports progress."""
    for done in (0, 50, 100):
        ctx.progress(done, 100)
        await asyncio.sleep(0.05)
    return "Finished."


@mcp.tool
def test_reconnection() -> str:
    """Streams are not resumable, so this only answers."""
    return "Answered."


@mcp.tool
def test_sampling(prompt: str, ctx: Context) -> str:
    """Samples."""
    return f"LLM response: {ctx.sample(prompt, max_tokens=100)['content']['text']}"


@mcp.tool
def test_missing_capability(ctx: Context) -> str:
    """Needs sampling."""
    return json.dumps(ctx.sample("Hello"))


@mcp.tool
def test_elicitation(message: str, ctx: Context) -> str:
    """Elicits."""
    return f"User response: {ctx.elicit(message, form(username='string', email='string'))}"


@mcp.tool
def test_elicitation_sep1034_defaults(ctx: Context) -> str:
    """Elicits with defaults."""
    schema = form(
        name={"type": "string", "default": "John Doe"},
        age={"type": "integer", "default": 30},
        score={"type": "number", "default": 95.5},
        status={"type": "string", "enum": ["active", "inactive", "pending"], "default": "active"},
        verified={"type": "boolean", "default": True},
    )
    return f"Elicitation completed: {ctx.elicit('Check these', schema)}"


@mcp.tool
def test_elicitation_sep1330_enums(ctx: Context) -> str:
    """Elicits with choices."""
    plain = {"type": "string", "enum": ["option1", "option2", "option3"]}
    titled = [{"const": f"value{number}", "title": f"Choice {number}"} for number in (1, 2, 3)]
    schema = form(
        untitledSingle=plain,
        titledSingle={"type": "string", "oneOf": titled},
        legacyEnum={"type": "string", "enum": ["opt1", "opt2", "opt3"], "enumNames": ["One", "Two", "Three"]},
        untitledMulti={"type": "array", "items": plain},
        titledMulti={"type": "array", "items": {"anyOf": titled}},
    )
    return f"Elicitation completed: {ctx.elicit('Choose', schema)}"


@mcp.tool("test_streaming_elicitation")
@mcp.tool
def test_input_required_result_elicitation(ctx: Context) -> str:
    """Asks for a name."""
    answer = ctx.elicit("What is your name?", form(name="string"), key="user_name")
    return f"Hello, {answer.get('content', {}).get('name')}!"


@mcp.tool
def test_input_required_result_sampling(ctx: Context) -> str:
    """Asks the model."""
    return ctx.sample("What is the capital of France?", key="capital_question")["content"]["text"]


@mcp.tool
def test_input_required_result_list_roots(ctx: Context) -> str:
    """Asks for roots."""
    return json.dumps(ctx.roots(key="client_roots"))


@mcp.tool("test_input_required_result_tampered_state")
@mcp.tool
def test_input_required_result_request_state(ctx: Context) -> str:
    """Asks for a confirmation."""
    ctx.elicit("Please confirm", form(ok="boolean"), key="confirm")
    return "state-ok" if "requestState" in ctx.request.params else "no state"


REQUESTS = {
    "user_name": {
        "method": "elicitation/create",
        "params": {"message": "Name?", "requestedSchema": form(name="string")},
    },
    "greeting": {
        "method": "sampling/createMessage",
        "params": {
            "messages": [{"role": "user", "content": {"type": "text", "text": "Greet"}}],
            "maxTokens": 50,
        },
    },
    "client_roots": {"method": "roots/list", "params": {}},
}


@mcp.tool
def test_input_required_result_multiple_inputs(ctx: Context) -> str:
    """Asks three things at once."""
    return json.dumps(ctx.ask(REQUESTS))


@mcp.tool
def test_input_required_result_capabilities(ctx: Context) -> str:
    """Asks only what the client can answer."""
    return json.dumps(ctx.ask({key: one for key, one in REQUESTS.items() if ctx.can_ask(one["method"])}))


@mcp.tool
def test_input_required_result_multi_round(ctx: Context) -> str:
    """Asks twice."""
    name = ctx.elicit("Step 1: What is your name?", form(name="string"), key="step1")
    color = ctx.elicit("Step 2: What is your favorite color?", form(color="string"), key="step2")
    return json.dumps([name, color])


@mcp.tool
def test_trigger_tool_change() -> str:
    """Adds a tool."""
    mcp.tool(f"added_{next(numbers)}")(test_simple_text)
    return "Added."


@mcp.tool
def test_trigger_prompt_change() -> str:
    """Adds a prompt."""
    mcp.prompt(f"added_{next(numbers)}")(test_simple_prompt)
    return "Added."


@mcp.tool
def test_mirrored_header(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> str:
    """Has an argument that is mirrored into a header."""
    return region


mcp.add_tool(
    {
        "name": "json_schema_2020_12_tool",
        "description": "Tool with JSON Schema 2020-12 features",
        "inputSchema": form(
            name="string",
            address={"$ref": "#/$defs/address"},
            contactMethod={"type": "string", "enum": ["phone", "email"]},
            phone="string",
            email="string",
        )
        | {
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            "$defs": {"address": {"$anchor": "addressDef"} | form(street="string", city="string")},
            "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
            "if": {"properties": {"contactMethod": {"const": "phone"}}, "required": ["contactMethod"]},
            "then": {"required": ["phone"]},
            "else": {"required": ["email"]},
            "additionalProperties": False,
        },
    },
    lambda arguments, ctx: json.dumps(arguments),
)


@mcp.resource("test://watched-resource")
@mcp.resource("test://static-text", mime_type="text/plain")
def static_text():
    """Text."""
    return "This is the content of the static text resource."


@mcp.resource("test://static-binary", mime_type="image/png")
def static_binary():
    """An image."""
    return one_pixel().data


@mcp.resource("test://template/{id}/data", mime_type="application/json")
def templated(id: str):
    """Data by id."""
    return {"id": id, "templateTest": True, "data": f"Data for ID: {id}"}


@mcp.prompt
def test_simple_prompt():
    """No arguments."""
    return "This is a simple prompt for testing."


@mcp.prompt
def test_prompt_with_arguments(arg1: str, arg2: str):
    """Two arguments."""
    return f"Prompt with arguments: arg1='{arg1}', arg2='{arg2}'"


@mcp.completion("test_prompt_with_arguments", "arg1")
def complete_first(value):
    return [word for word in ("paris", "park", "test") if word.startswith(value)]


@mcp.prompt
def test_prompt_with_embedded_resource(resourceUri: str):
    """A resource."""
    return [embedded(resourceUri, "Embedded resource content for testing."), "Process it."]


@mcp.prompt
def test_prompt_with_image():
    """An image."""
    return [one_pixel(), "Describe it."]


@mcp.prompt
def test_input_required_result_prompt(ctx: Context):
    """Asks for context."""
    return json.dumps(ctx.elicit("What context?", form(context="string"), key="user_context"))
