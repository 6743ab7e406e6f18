"""The daemon's calls."""

import codecs
import json
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from vercd.errors import BuildFailed, Error, Unreachable, Untrusted, from_reply, printable
from vercd.meter import Meter, choose_meter
from vercd.results import Lineage, Validation, Version, Versions
from vercd.transport import Daemon, Json, Local, find_daemon, request

if TYPE_CHECKING:
    import pandas

Ref = str | Version
Place = str | os.PathLike[str]
MOUNT_SWITCHES = ("no_build", "trust_store", "allow_other")
LOG_LINES = 20
LOG_CHARACTERS = 4000


def split_ref(text: str) -> tuple[list[str], str]:
    """The parts of text that name a version, or as many as it has, and the path that follows."""
    parts = [part for part in text.split("/") if part] or [""]
    length = 4 if parts[0] == "production" else 3
    return parts[:length], "/".join(parts[length:])


def route(ref: Ref, action: str = "") -> str:
    parts, inside = split_ref(str(ref))
    length = 4 if parts[0] == "production" else 3
    kinds = ("sources", "datasets", "models", "metrics", "production")
    if inside or len(parts) < length - 1 or parts[0] not in kinds or "//" in str(ref):
        raise Error(f"'{ref}' is no REF; write KIND/NAME or KIND/NAME/vN, as in models/a", "usage")
    return quote("/".join(["/v1", *(parts + ["latest"])[:length]]) + action)


def _texts(refs: Iterable[Ref]) -> list[str] | None:
    return [str(ref) for ref in refs] or None


def _is_on(name: str) -> bool:
    return os.environ.get(name, "").lower() in ("true", "yes", "on", "1")


@dataclass(frozen=True)
class Client:
    """Calls this user's daemon, starting it if need be, or the one at `url` or VERCD_URL.

    It holds no connection, so it can be shared by threads, inherited by forks, and pickled.
    """

    url: str | None = None
    token: str | None = field(default=None, repr=False)
    ca_file: str | None = None
    progress: bool = True

    @property
    def daemon(self) -> Daemon:
        return find_daemon(self.url, self.token, self.ca_file)

    def call(self, method: str, path: str, /, **arguments: Any) -> Json:
        """Any call of docs/api.md that returns JSON, with its progress shown."""
        meter = choose_meter() if self.progress else Meter()
        accept = {"Accept": "application/x-ndjson"}
        try:
            with request(self.daemon, method, path, arguments, accept) as response:
                if response.headers["Content-Type"] == "application/json":
                    return dict(json.load(response))
                for event in (json.loads(line) for line in response if line.endswith(b"\n")):
                    if "result" in event:
                        return dict(event["result"])
                    _pass_on(event, meter)
        finally:
            meter.hide()
        raise Unreachable(f"{self.daemon} stopped before it answered")

    def _caller(self) -> Json:
        """This process's tools and secrets, which mean something only on its own machine."""
        if not isinstance(self.daemon, Local):
            return {}
        env = {name: text for name, text in os.environ.items() if _is_utf8(name + text)}
        return {"env": env, "folder": os.getcwd(), "trust_store": _is_on("VERCD_TRUST_STORE")}

    def _place(self, path: Place) -> str:
        is_here = isinstance(self.daemon, Local)
        return str(Path(path).expanduser().absolute()) if is_here else os.fspath(path)

    def versions(self, under: str | None = None, **filters: str | list[str]) -> Versions:
        """All versions, or those of one KIND or KIND/NAME. The filters are those of `vercd ls`:
        state, validation, lifecycle, tag and where."""
        return Versions.from_json(
            self.call("GET", "/v1/versions", under=under, **filters)["versions"]
        )

    def show(self, ref: Ref) -> Version:
        """One version, with its recipe, build and locations in `info`. It builds nothing."""
        return Version.from_json(self.call("GET", route(ref)))

    def path(self, ref: Ref, *, yes: bool = False) -> Path:
        """A version's folder, or a path inside it, after building and mounting if need be.

        The path holds the version's number, so it means the same files when `latest` has moved.
        """
        if not isinstance(self.daemon, Local):
            raise Error(
                f"{self.daemon} has no mount here; read vercd://{ref}/... through fsspec", "usage"
            )
        parts, inside = split_ref(str(ref))
        if os.path.normpath(inside).split("/")[0] == "..":
            raise Error(f"'{ref}' leads out of the version; name the other one itself", "usage")
        version = self.show("/".join(parts))
        if version.state != "built" or version.lifecycle == "retired":
            self.build(version, yes=yes, retry=False)
        usual = os.environ.get("VERCD_MOUNT")
        switches = {key: _is_on(f"VERCD_{key.upper()}") for key in MOUNT_SWITCHES}
        default = self._place(usual) if usual else None
        mount = Path(self.call("PUT", "/v1/mount", any=True, default=default, **switches)["mount"])
        # The kernel then knows the top folder for good, so that a sandbox can cover it.
        mount.stat()
        return mount / version.ref / inside

    def register(
        self,
        *refs: Ref,
        folder: Place = ".",
        set: Mapping[str, object] | None = None,
        rev: str | None = None,
        dirty: bool = False,
        fresh: bool = False,
        take_over: bool = False,
    ) -> Versions:
        """Makes versions of what the vercd.yaml of `folder` defines, and builds nothing.

        `set` makes experiments: {"models/classifier:lr": [0.01, 0.1]}. Each version's `info` says
        whether it is "new", and its "reasons".
        """
        settings = [text for axis in (set or {}).items() for text in _settings(*axis)]
        arguments = self._caller() | {"folder": self._place(folder), "refs": _texts(refs)}
        arguments |= {"set": settings or None, "rev": rev, "dirty": dirty, "fresh": fresh}
        result = self.call("POST", "/v1/register", take_over=take_over, **arguments)
        return Versions(map(self._describe_registered, result["versions"]))

    def add(
        self, artifact: str, source: Place, *, copy: bool = False, description: str | None = None
    ) -> Version:
        """Makes a version from a file or folder, or pins an s3:// or webhdfs:// URL in place."""
        where = {"url": source} if "://" in str(source) else {"path": self._place(source)}
        result = self.call(
            "POST", "/v1/add", artifact=artifact, copy=copy, description=description, **where
        )
        return self._describe_registered(result["versions"][0])

    def _describe_registered(self, line: Json) -> Version:
        return Version.from_json(line | self.show(line["ref"]).info)

    def _run(self, path: str, refs: Iterable[Ref], **arguments: Any) -> Json:
        """A call that runs recipes."""
        fixed = [self.show(ref).ref for ref in refs]
        who = f"Python (pid {os.getpid()})"
        try:
            return self.call("POST", path, refs=fixed, who=who, **self._caller(), **arguments)
        except Untrusted as error:
            raise Untrusted(f"{error}. Or give yes=True, which runs it unseen") from None
        except BuildFailed as error:
            raise self._add_log(error, fixed) from None

    def _add_log(self, error: BuildFailed, refs: list[str]) -> BuildFailed:
        """The version that failed may be any input."""
        try:
            nodes = self.call("GET", "/v1/graph", refs=refs, all=True)["nodes"]
            ended = [node["ref"] for node in nodes if node["state"] in ("failed", "aborted")]
            named = [ref for ref in ended if f"{ref} " in str(error)]
            ref = (named or ended)[0]
            log = "\n".join(self.log(ref)[-LOG_CHARACTERS:].splitlines()[-LOG_LINES:])
        except (Error, IndexError):
            return error
        told = BuildFailed(f"{error}\nThe log of {ref} ends:\n{log}" if log else str(error))
        told.ref, told.log = ref, log
        return told

    def build(
        self, *refs: Ref, wait: bool = True, yes: bool = False, retry: bool = True
    ) -> Versions:
        """Builds versions and their inputs. An interrupt ends the wait, and not the builds.

        `yes` accepts other people's recipes, and `retry` builds failed versions again.
        """
        result = self._run("/v1/build", refs, detach=not wait, yes=yes, retry=retry)
        return Versions.from_json(result["versions"])

    def validate(self, ref: Ref, *, yes: bool = False) -> Validation:
        """Builds a version if need be, and runs its checks. One that fails them does not raise."""
        verdict = self._run("/v1/validate", [ref], yes=yes)["versions"][0]
        return Validation(verdict["ref"], verdict["passed"], verdict["steps"])

    def promote(self, ref: Ref, name: str, number: str) -> Version:
        """Releases a validated model as production/NAMESPACE/NAME/MAJOR.MINOR, and returns that.

        `number` is text, since 1.1 and 1.10 differ.
        """
        return Version.from_json(
            self.call("POST", route(ref, "/promote"), name=name, number=number)
        )

    def tag(self, ref: Ref, tag: str) -> Version:
        """Puts a tag on a version, or moves it there."""
        return Version.from_json(self.call("POST", route(ref, "/tags"), tag=tag))

    def annotate(
        self,
        ref: Ref,
        values: Mapping[str, str | None] | None = None,
        *,
        description: str | None = None,
    ) -> Version:
        """Sets annotations. A value of None removes its key."""
        changes = {"values": dict(values or {}), "description": description}
        return Version.from_json(self.call("PATCH", route(ref), **changes))

    def log(self, ref: Ref) -> str:
        """A build's output so far."""
        return "".join(self._read_log(ref, follow=None))

    def follow_log(self, ref: Ref) -> Iterator[str]:
        """The same in pieces as it is written, until the build ends."""
        return self._read_log(ref, follow=True)

    def _read_log(self, ref: Ref, follow: bool | None) -> Iterator[str]:
        with request(self.daemon, "GET", route(ref, "/log"), {"follow": follow}, {}) as response:
            yield from codecs.iterdecode(iter(response.read1, b""), "utf-8", "replace")

    def lineage(self, ref: Ref, *, downstream: bool = False) -> Lineage:
        """What a version was made from, or with `downstream`, what was made from it."""
        if downstream:
            nodes = self.call("GET", route(ref, "/impact"))["nodes"]
        else:
            nodes = self.call("GET", route(ref, "/graph"), all=True)["nodes"]
        inputs = {node["ref"]: node.get("inputs", {}) for node in nodes}
        return Lineage(Versions.from_json(nodes), inputs)

    def compare(
        self,
        *refs: Ref,
        baseline: Ref | None = None,
        keys: Iterable[str] = (),
        last: int | None = None,
    ) -> "pandas.DataFrame":
        """Metrics across versions, a row for each, as `vercd compare` chooses them.

        It builds nothing, and warns of unbuilt versions that it leaves out.
        """
        try:
            import pandas
        except ImportError as error:
            raise ImportError("vercd.compare needs pandas; run 'pip install pandas'") from error
        result = self.call(
            "GET",
            "/v1/compare",
            refs=_texts(refs),
            baseline=baseline and str(baseline),
            keys=_texts([keys] if isinstance(keys, str) else keys),
            last=last,
        )
        for warning in result["warnings"]:
            warnings.warn(printable(warning), stacklevel=2)
        index = pandas.Index([row["ref"] for row in result["rows"]], name="version")
        return pandas.DataFrame(_columns(result), index=index)


def _settings(name: str, given: object) -> list[str]:
    values = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not values:
        raise Error(f"set has no values for '{name}'; give at least one, or leave it out", "usage")
    return [f"{name}={json.dumps(one) if isinstance(one, bool) else one}" for one in values]


def _is_utf8(text: str) -> bool:
    return not any("\ud800" <= letter <= "\udfff" for letter in text)


def _pass_on(event: Json, meter: Meter) -> None:
    note = event.get("note", "")
    if "error" in event:
        raise from_reply(event["error"])
    if "task" in event:
        meter.show(event)
    elif note.startswith("warning: "):
        warnings.warn(printable(note.removeprefix("warning: ")), stacklevel=4)
    elif note and not note.startswith("the log of "):  # BuildFailed has that
        meter.note(note)


def _numbers_if_all_are(texts: list[str | None]) -> list[Any]:
    """Params are text. They stay so if two that differ, like 1.1 and 1.10, would become one."""
    for kind in (int, float):
        try:
            numbers = [None if text is None else kind(text) for text in texts]
        except ValueError:
            continue
        if len(set(numbers)) == len(set(texts)):
            return numbers
    return texts


def _columns(comparison: Json) -> dict[str, list[Any]]:
    rows = comparison["rows"]

    def numbers(part: str, key: str) -> list[float]:
        values = (row.get(part, {}).get(key) for row in rows)
        return [float("nan" if value is None else value) for value in values]

    columns = {
        "state": [row["state"] for row in rows],
        "models": [", ".join(row["models"]) for row in rows],
    }
    for name in comparison["params"]:
        columns[f"params.{name}"] = _numbers_if_all_are([row["params"].get(name) for row in rows])
    for key in comparison["keys"]:
        if any(row.get("baseline") for row in rows):
            columns[f"change.{key}"] = numbers("changes", key)
    for key in comparison["keys"]:
        name = key
        while name in columns or (name != key and name in comparison["keys"]):
            name = f"metrics.{name}"
        columns[name] = numbers("numbers", key)
    return columns
