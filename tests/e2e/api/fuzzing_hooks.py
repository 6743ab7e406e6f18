"""Loaded by schemathesis. Random names name nothing, so most become those of real versions. Only
values that fit the document are swapped, and for others that fit it."""

import zlib

import schemathesis

KINDS = ("sources", "datasets", "models", "metrics")
REFS = ["sources/s/v1", "models/m/v1", "metrics/score/v1", "metrics/score", "models/unbuilt/v1"]
# Calls that may delete get this one.
SPARE = "sources/spare/v1"


def choose(seed, method):
    number = zlib.crc32(ascii(seed).encode())
    if number % 4 == 0:
        return None
    return REFS[number // 4 % len(REFS)] if method == "GET" else SPARE


@schemathesis.hook
def before_call(context, case, kwargs):
    method = case.operation.method.upper()
    place = case.path_parameters or {}
    ref = choose(place, method)
    if ref and place.get("kind") in KINDS:
        place.update(zip(("kind", "name", "version"), [*ref.split("/"), "latest"]))
    elif ref and "release" in place and method == "GET":
        place.update(namespace="shop", name="m", release="1.0")
    for arguments in (case.query, case.body):
        if isinstance(arguments, dict) and isinstance(arguments.get("refs"), list):
            arguments["refs"] = [
                text and isinstance(text, str) and choose(text, method) or text
                for text in arguments["refs"]
            ]
