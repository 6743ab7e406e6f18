"""Loaded by schemathesis. Random names name nothing, so most become real ones. Only values that fit
the document are swapped, and for others that fit it."""

import zlib

import schemathesis

KINDS = ("sources", "datasets", "models", "metrics")
REFS = ["sources/s/v1", "models/m/v1", "metrics/score/v1", "metrics/score", "models/unbuilt/v1"]
# For calls that remove versions. A release holds the first, so that the others stay.
SPARES = ["models/m/v1", "sources/spare/v1"]
PATHS = ["f", "d", "weights", "metrics.json"]


def choose(seed, choices):
    number = zlib.crc32(ascii(seed).encode())
    return choices[number // 4 % len(choices)] if number % 4 else None


def swap(value, choices):
    return (value and isinstance(value, str) and choose(value, choices)) or value


@schemathesis.hook
def before_call(context, case, kwargs):
    name = case.operation.definition.raw["operationId"]
    removes = name.startswith(("delete", "retire", "deprecate"))
    refs = SPARES if removes else REFS
    place = case.path_parameters or {}
    ref = choose(place, refs)
    if ref and place.get("kind") in KINDS:
        place.update(zip(("kind", "name", "version"), [*ref.split("/"), "latest"]))
    elif ref and "release" in place and not removes:
        place.update(namespace="shop", name="m", release="1.0")
    for arguments in (case.query, case.body):
        if isinstance(arguments, dict) and isinstance(arguments.get("refs"), list):
            arguments["refs"] = [swap(text, refs) for text in arguments["refs"]]
        if isinstance(arguments, dict) and "path" in arguments:
            arguments["path"] = swap(arguments["path"], PATHS)
