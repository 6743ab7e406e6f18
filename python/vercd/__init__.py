"""Versioned datasets, models and metrics. docs/python.md is the manual.

The functions here are those of a `Client` that follows the environment.
"""

from vercd import recipe
from vercd.client import Client
from vercd.errors import BuildFailed, Error, NotBuilt, NotFound, Unreachable, Untrusted
from vercd.results import Lineage, Validation, Version, Versions

_usual = Client()
add = _usual.add
annotate = _usual.annotate
build = _usual.build
compare = _usual.compare
lineage = _usual.lineage
log = _usual.log
path = _usual.path
promote = _usual.promote
register = _usual.register
show = _usual.show
tag = _usual.tag
validate = _usual.validate
versions = _usual.versions

__all__ = [
    "BuildFailed",
    "Client",
    "Error",
    "Lineage",
    "NotBuilt",
    "NotFound",
    "Unreachable",
    "Untrusted",
    "Validation",
    "Version",
    "Versions",
    "add",
    "annotate",
    "build",
    "compare",
    "lineage",
    "log",
    "path",
    "promote",
    "recipe",
    "register",
    "show",
    "tag",
    "validate",
    "versions",
]
