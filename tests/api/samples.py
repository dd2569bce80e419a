"""Makes up values from a document's own schemas, without any of the bridge's code."""

import re

FORMATS = {
    "date": "2024-02-29",
    "date-time": "2024-02-29T10:20:30+07:00",
    "uri": "https://example.com/a?b=c&d=e",
    "email": "an+name@example.com",
    "uuid": "0b0e7a52-5d0c-4b5e-9d3a-1f2a3b4c5d6e",
}
TEXTS = ["a b&c=d+é%?#", "1234567890123456789", "abc", "2024-02-29", "#a1b2c3", "a_b-c", "12", "en-US"]
FILE = {"filename": "note.txt", "text": "hello"}


class Sampler:
    """`share` is how likely an optional field is to be filled in."""

    def __init__(self, root, random, share):
        self.root = root
        self.random = random
        self.share = share

    def resolve(self, node):
        while isinstance(node, dict) and "$ref" in node:
            target = self.root
            for step in node["$ref"].split("/")[1:]:
                target = target[step]
            node = target | {key: value for key, value in node.items() if key != "$ref"}
        return node if isinstance(node, dict) else {}

    def flattened(self, node):
        schema = dict(self.resolve(node))
        parts = list(schema.pop("allOf", ()))
        for key in ("oneOf", "anyOf"):
            if choices := schema.pop(key, None):
                parts.append(
                    self.random.choice([each for each in choices if each != {"type": "null"}] or choices)
                )
        for part in map(self.flattened, parts):
            ours, theirs = schema.get("properties", {}), part.get("properties", {})
            shared = {name: {"allOf": [ours[name], theirs[name]]} for name in ours if name in theirs}
            required = [*schema.get("required", ()), *part.get("required", ())]
            schema = part | schema | {"properties": theirs | ours | shared, "required": required}
        return schema

    def value(self, node, depth=0, files=False):
        schema = self.flattened(node)
        if files and "binary" in (schema.get("format"), schema.get("contentEncoding")):
            return FILE
        if "const" in schema:
            return schema["const"]
        if schema.get("enum"):
            return self.random.choice(schema["enum"])
        kind = schema.get("type", "object" if schema.get("properties") else "string")
        if isinstance(kind, list):
            kind = next((each for each in kind if each != "null"), "null")
        if kind == "object":
            return self.members(schema, depth, files)
        if kind == "array":
            count = min(
                max(schema.get("minItems", 0), self.random.randint(1, 2)), schema.get("maxItems", 100)
            )
            return [self.value(schema.get("items"), depth + 1, files) for _ in range(count)]
        if kind in ("integer", "number"):
            low = int(schema.get("minimum", min(1, schema.get("maximum", 1))))
            return self.random.randint(low, int(min(schema.get("maximum", low + 50), low + 50)))
        if kind == "string":
            return self.text(schema)
        return self.random.random() < 0.5 if kind == "boolean" else None

    def members(self, schema, depth, files):
        required = schema.get("required", ())
        properties = dict.fromkeys(required) | schema.get("properties", {})
        return {
            name: self.value(each, depth + 1, files)
            for name, each in properties.items()
            if not self.flattened(each).get("readOnly")
            and (name in required or (depth < 3 and self.random.random() < self.share))
        }

    def text(self, schema):
        if schema.get("format") in FORMATS:
            return FORMATS[schema["format"]]
        fitting = [each for each in TEXTS if re.search(schema.get("pattern", ""), each)] or TEXTS
        text = fitting[0] + str(self.random.randint(0, 99)) * (fitting[0] == TEXTS[0])
        if text.isdigit():
            text = str(int(text) + self.random.randint(0, 99))
        return text.ljust(schema.get("minLength", 0), "1")[: schema.get("maxLength")]
