"""A stage's answer schema in the narrow dialect that providers can enforce while a model writes."""

from review_memory.engines.stage import Form, Json

# Providers refuse these, and a local server's grammar grows with each bound. Our own validation still applies them.
_UNENFORCEABLE = frozenset({"minLength", "maxLength", "maxItems", "uniqueItems", "minProperties", "pattern"})


def enforceable_schema(form: Form) -> Json:
    """Every object is closed and every field required. An optional one may be null, which reads as left out."""
    schema = form.answer_schema
    return _narrow(schema | {"required": [*schema["required"], form.nothing, form.entries]})


def _narrow(schema: Json) -> Json:
    narrow = {keyword: value for keyword, value in schema.items() if keyword not in _UNENFORCEABLE}
    if "const" in narrow:
        narrow["enum"] = [narrow.pop("const")]
    if "enum" in narrow and all(isinstance(value, str) for value in narrow["enum"]):
        narrow["type"] = "string"
    if "items" in narrow:
        narrow["items"] = _narrow(narrow["items"])
    if "anyOf" in narrow:
        narrow["anyOf"] = [_narrow(choice) for choice in narrow["anyOf"]]
    if "properties" in narrow:
        fields = {}
        for name, field in narrow["properties"].items():
            fields[name] = _narrow(field)
            if name not in schema.get("required", ()):
                fields[name] = _or_null(fields[name])
        narrow |= {"properties": fields, "required": list(fields), "additionalProperties": False}
    return narrow


def _or_null(schema: Json) -> Json:
    return {"anyOf": [*schema.get("anyOf", [schema]), {"type": "null"}]}
