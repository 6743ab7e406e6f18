"""What the package raises. Each can be pickled, and be made from a message alone, as the workers
of multiprocessing and of PyTorch need."""

import re


def printable(text: str) -> str:
    """Text from the store, with the control characters that a terminal would obey escaped."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: f"\\x{ord(found[0]):02x}", text)


class Error(Exception):
    """A call failed. `code` is one of those in docs/api.md."""

    code = "failed"

    def __init__(self, message: str, code: str | None = None) -> None:
        super().__init__(printable(message))
        self.code = code or self.code


class NotFound(Error):
    """There is no such artifact, version or file."""

    code = "not_found"


class NotBuilt(Error):
    """The version has no files yet, and this call may not build it."""

    code = "not_yet"


class Untrusted(Error):
    """Nobody has accepted the recipe on the daemon's machine."""

    code = "untrusted"


class Unreachable(Error):
    """The daemon or its store did not answer, or its answer was cut short. A retry may help."""

    code = "unavailable"


class BuildFailed(Error):
    """A recipe failed or was aborted. `ref` is its version, and `log` the end of its output."""

    code = "build_failed"
    ref: str | None = None
    log = ""


def from_reply(error: dict[str, str]) -> Error:
    kinds = {kind.code: kind for kind in (NotFound, NotBuilt, Untrusted, Unreachable, BuildFailed)}
    return kinds.get(error["code"], Error)(error["message"], error["code"])
