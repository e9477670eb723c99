"""Check the JSON Schema that a bot file gives for an event, so that no event can break on it."""

import json
from collections.abc import Iterator
from typing import Any

_BAD_REFERENCE = "a $ref must point to a part of this schema, as #/$defs/x does"
_ONE_OF_EACH_TYPE: tuple[Any, ...] = ({}, [], "", 0, True, None)


def checked(given: dict[str, Any]) -> dict[str, Any]:
    from jsonschema import Draft202012Validator, SchemaError  # slow to import

    try:
        written = json.dumps({"type": "object", **given}, allow_nan=False)
    except (TypeError, ValueError):
        raise ValueError("not a JSON Schema: it holds a value that JSON lacks") from None
    schema: dict[str, Any] = json.loads(written)
    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        where = ".".join(map(str, error.absolute_path))
        raise ValueError(f"not a JSON Schema: at {where}, {error.message[:200]}") from None
    except (RecursionError, OverflowError):
        raise ValueError("it is nested too deep, or a pattern is too large; simplify it") from None
    if schema["type"] != "object":
        raise ValueError("an event is a JSON object; put this schema under `properties`")
    for reference in set(_references(schema)):
        _follow(schema, reference)
    return schema


def _references(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from (value[k] for k in ("$ref", "$dynamicRef") if isinstance(value.get(k), str))
        value = list(value.values())
    if isinstance(value, list):
        yield from (found for item in value for found in _references(item))


def _follow(schema: dict[str, Any], reference: str) -> None:
    from jsonschema import Draft202012Validator, SchemaError
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    try:
        resolver = Registry().resolver_with_root(DRAFT202012.create_resource(schema))
        Draft202012Validator.check_schema(resolver.lookup(reference).contents)
        # With a registry of its own, it fetches nothing.
        part = Draft202012Validator(schema, registry=Registry()).evolve(schema={"$ref": reference})
        for data in _ONE_OF_EACH_TYPE:
            list(part.iter_errors(data))
    except RecursionError:
        raise ValueError("a $ref leads back to itself; put it under properties or items") from None
    except (Unresolvable, SchemaError, TypeError, ValueError, AttributeError):
        raise ValueError(_BAD_REFERENCE) from None
