"""For code that a recipe runs: its inputs, params and folders. None of this needs the daemon."""

import os
import re
from pathlib import Path
from typing import TypeVar

from vercd.errors import Error

Value = TypeVar("Value", str, int, float, bool)
TRUTHS = {"true": True, "yes": True, "on": True, "1": True}
TRUTHS |= {"false": False, "no": False, "off": False, "0": False}


def _variable(name: str, lack: str) -> str:
    if name in os.environ:
        return os.environ[name]
    if "VERCD_OUT" not in os.environ:
        lack = "this is not a build; 'vercd shell REF' opens one to try code in"
    raise Error(f"{name} is not set: {lack}", "usage")


def _all(prefix: str) -> dict[str, str]:
    output()
    named = (name for name in sorted(os.environ) if name.startswith(prefix))
    return {name.removeprefix(prefix).lower(): os.environ[name] for name in named}


def _one(prefix: str, name: str, key: str) -> str:
    lack = f"the recipe's '{key}' has no '{name}'"
    return _variable(prefix + re.sub("[-.]", "_", name).upper(), lack)


def output() -> Path:
    """The folder whose content becomes the version."""
    return Path(_variable("VERCD_OUT", ""))


def state() -> Path:
    """A folder for checkpoints, which is kept across attempts at this build."""
    return Path(_variable("VERCD_STATE", "only a build keeps checkpoints"))


def config() -> Path:
    """The file that the recipe names as its `config`."""
    return Path(_variable("VERCD_CONFIG", "the recipe has no 'config'"))


def item() -> str:
    """With `each`, the name of the entry that this run is for."""
    return _variable("VERCD_ITEM", "the recipe has no 'each'")


def input(alias: str) -> Path:
    """The folder of one input."""
    return Path(_one("VERCD_IN_", alias, "inputs"))


def inputs() -> dict[str, Path]:
    """All of them, by alias in lower case, with '_' for '-' and '.'."""
    return {alias: Path(folder) for alias, folder in _all("VERCD_IN_").items()}


def param(name: str, kind: type[Value]) -> Value:
    """One param, as a str, int, float or bool."""
    text = _one("VERCD_PARAM_", name, "params")
    try:
        return kind(TRUTHS[text.strip().lower()] if kind is bool else text)
    except (KeyError, ValueError):
        message = f"the param '{name}' is '{text}', which is no {kind.__name__}"
        raise Error(message, "invalid") from None


def params() -> dict[str, str]:
    """All of them as text, by name in lower case, with '_' for '-' and '.'."""
    return _all("VERCD_PARAM_")
