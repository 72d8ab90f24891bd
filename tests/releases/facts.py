"""An interface as flat, named facts. A later build may add facts, but may not drop or alter one."""

import json

TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array"}


def _walk(name, value, label):
    yield name, value
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _walk(f"{name}.{key}", item, label)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _walk(f"{name}[{label(index)}]", item, label)


def types(name, value):
    """The type of each field of some JSON. A field that was only ever null has none."""
    found = {}
    for path, item in _walk(f"{name} ", value, lambda _: ""):
        if item is not None or path not in found:
            found[path] = None if item is None else TYPES.get(type(item), "object")
    return {path.strip(): kind for path, kind in found.items()}


def values(name, value):
    """The value of each field, for an answer that is the same on every machine."""
    return {
        path: f"{len(item)} item(s)" if isinstance(item, list) else json.dumps(item)
        for path, item in _walk(f"{name} ", value, str)
        if not isinstance(item, dict)
    }


def broken(released, today):
    """Says of each released fact that no longer holds what has become of it. None fits any."""
    return [
        f"{name}: was {was}, is {today.get(name, 'gone')}"
        for name, was in released.items()
        if name not in today or (None not in (was, today[name]) and was != today[name])
    ]
