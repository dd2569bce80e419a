"""Short ways to write operations and to call them."""

from transom.testing import Client

STRING = {"type": "string"}


def operation(name, *parameters, body=None, media_type="application/json", **more):
    node = {"operationId": name, "parameters": list(parameters)} | more
    return node if body is None else node | {"requestBody": {"content": {media_type: {"schema": body}}}}


def parameter(name, location="query", schema=STRING, **more):
    return {"name": name, "in": location, "schema": schema} | more


def agreeing(server, **options):
    return Client(server, elicit=lambda question: {"action": "accept", "content": {}}, **options)


def read(server, name, /, **arguments):
    return Client(server).call_tool("call_read_tool", {"name": name, "arguments": arguments})


def write(server, name, /, **arguments):
    return agreeing(server).call_tool("call_write_tool", {"name": name, "arguments": arguments})


def described(server, name, **more):
    return Client(server).call_tool("describe_tool", {"name": name} | more)["structuredContent"]


def arguments_of(server, name):
    return described(server, name)["inputSchema"]["properties"]


def found(server, query="", client=None, **more):
    answer = (client or Client(server)).call_tool("find_tools", {"query": query} | more)
    return [tool["name"] for tool in answer["structuredContent"]["tools"]]


def error_of(result):
    assert result["isError"], result
    return result["content"][0]["text"]
