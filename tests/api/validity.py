"""Calls a document's operations through the catalog, and has openapi-core judge what arrives."""

import json
import os
import random
from contextlib import closing, contextmanager
from unittest.mock import patch
from urllib.parse import parse_qsl, unquote

import yaml
from jsonschema_path import SchemaPath
from openapi_core.testing import MockRequest
from openapi_core.unmarshalling.request.unmarshallers import V30RequestUnmarshaller, V31RequestUnmarshaller
from openapi_schema_validator import OAS30WriteValidator, OAS31Validator
from werkzeug.datastructures import ImmutableMultiDict

from tests.api.mock import mock_api
from tests.api.samples import Sampler
from transom import Server
from transom.testing import Client

DOCUMENTS = ("asana.yaml", "discord.json", "discourse.json")
#: The judge stops at a format that it cannot turn into a Python value.
OWN_FORMATS = ("snowflake", "nonce", "uri", "email", "json", "string")
METHODS = ("get", "post", "put", "patch", "delete")
#: Discourse declares its credentials as ordinary parameters. They are the server's to send.
SECRET_HEADERS = {"Api-Key": "MOCK_CREDENTIAL", "Api-Username": "MOCK_CREDENTIAL"}


class Trial:
    def __init__(self, root, mock, client):
        self.root, self.mock, self.client = root, mock, client
        self.operations = operations_of(root)
        is_30 = root["openapi"].startswith("3.0")
        self.schema_validator = OAS30WriteValidator if is_30 else OAS31Validator
        self.judge = V30RequestUnmarshaller if is_30 else V31RequestUnmarshaller

    def problem(self, name, share):
        """What is wrong with one made-up call, or None."""
        path, method = self.operations[name]
        arguments, parameters = self.made_up(path, method, Sampler(self.root, random.Random(name), share))
        tool = "call_read_tool" if method == "get" else "call_write_tool"
        result = self.client.call_tool(tool, {"name": name, "arguments": arguments})
        if result["isError"]:
            return f"refused: {result['content'][0]['text']}"
        sent = self.mock.last
        try:
            outcome = self.judged(path, sent)
        except TypeError as error:
            return f"the validator crashed: {error}"
        if errors := list(outcome.errors):
            return f"invalid: {errors[0]}: {errors[0].__cause__}"
        for place, parameter in parameters:
            arrived = getattr(outcome.parameters, place).get(parameter)
            if place == "path" and isinstance(arrived, str):
                arrived = unquote(arrived)
            if not is_same(arguments[argument_name(parameter)], arrived):
                return f"changed: {parameter} arrived as {arrived!r}"
        if "json" in sent.headers.get("content-type", "") and json.loads(sent.body) != arguments["body"]:
            return "changed: the body"
        return None

    def made_up(self, path, method, sampler):
        item = self.root["paths"][path]
        declared = map(sampler.resolve, (*item.get("parameters", ()), *item[method].get("parameters", ())))
        arguments, places = {}, []
        for each in {(each["in"], each["name"]): each for each in declared}.values():
            if each["name"] not in SECRET_HEADERS and (each.get("required") or sampler.share):
                arguments[argument_name(each["name"])] = self.valid_value(each["schema"], sampler)
                places.append((each["in"], each["name"]))
        if content := sampler.resolve(item[method].get("requestBody")).get("content"):
            if "application/json" in content:
                arguments["body"] = self.valid_value(content["application/json"].get("schema", {}), sampler)
            else:
                arguments["body"] = sampler.value(content["multipart/form-data"]["schema"], files=True)
        return arguments, places

    def valid_value(self, schema, sampler):
        """A guess can fit two branches of a `oneOf`, so guess until the document's own schema agrees."""
        validator = self.schema_validator({"components": self.root["components"], **schema})
        for attempt in range(40):
            value = Sampler(self.root, sampler.random, sampler.share * 0.9**attempt).value(schema)
            if validator.is_valid(value):
                break
        return value

    def judged(self, template, sent):
        path, _, query = sent.target.partition("?")
        # One path at a time, since the judge cannot tell Discourse's overlapping templates apart.
        root = self.root | {
            "servers": [{"url": self.mock.url}],
            "paths": {template: self.root["paths"][template]},
        }
        request = MockRequest(
            self.mock.url,
            sent.method.lower(),
            path,
            headers=dict(sent.headers),
            data=sent.body,
            content_type=sent.headers.get("content-type", ""),
        )
        request.parameters.query = ImmutableMultiDict(parse_qsl(query, keep_blank_values=True))
        unknown_formats = dict.fromkeys(OWN_FORMATS, lambda value: value)
        return self.judge(SchemaPath.from_dict(root), extra_format_unmarshallers=unknown_formats).unmarshal(
            request
        )


def is_same(given, arrived):
    """The judge turns dates into objects, and takes one item where a list or a string would do."""
    return arrived == given or hasattr(arrived, "isoformat") or (isinstance(given, list) and arrived in given)


def argument_name(parameter):
    return parameter.removesuffix("[]")


def operations_of(root):
    return {
        item[method]["operationId"]: (path, method)
        for path, item in root["paths"].items()
        for method in METHODS
        if method in item
    }


@contextmanager
def trial_of(document, **settings):
    text = document.read_text()
    # Through JSON, to make the keys strings as the judge needs them.
    root = json.loads(text if text[0] == "{" else json.dumps(yaml.load(text, yaml.CSafeLoader), default=str))
    with mock_api() as mock, patch.dict(os.environ, MOCK_CREDENTIAL="a-made-up-credential"):
        service = {
            "document": str(document),
            "base_url": mock.url,
            "credential_env": "MOCK_CREDENTIAL",
            "headers_env": SECRET_HEADERS,
            "writes": [name for name, (_, method) in operations_of(root).items() if method != "get"],
        }
        api = {"services": {"mock": service}}
        with closing(Server(api=api, rate_limit="1000000/minute", **settings)) as server:
            yield Trial(
                root, mock, Client(server, elicit=lambda question: {"action": "accept", "content": {}})
            )
