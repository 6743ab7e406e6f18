"""vercd:// for fsspec, and so for pandas: a version's files through the daemon, with no mount."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote_to_bytes

from fsspec.spec import AbstractBufferedFile, AbstractFileSystem

from vercd.client import Client, route, split_ref
from vercd.errors import Error, NotBuilt, NotFound
from vercd.transport import Json, request

PAGE = 10000
TOP = ("datasets", "metrics", "models", "production", "sources")


@contextmanager
def _as_file_errors() -> Iterator[None]:
    """Only what is absent becomes an OSError, since fsspec takes those for an empty folder."""
    try:
        yield
    except NotFound as error:
        raise FileNotFoundError(str(error)) from None


def _is_above_versions(path: str) -> bool:
    parts, _ = split_ref(path)
    return len(parts) < (4 if parts[0] == "production" else 3)


def _folder(path: str) -> Json:
    return {"name": path, "type": "directory", "size": 0}


class VercdFileSystem(AbstractFileSystem):  # type: ignore[misc]
    """Paths are those of the mount: vercd://datasets/table/v2/rows.parquet. It is read-only.

    An instance resolves `latest`, `ready` and tags once, and hands that on when it is pickled, so
    one read never mixes two versions. `invalidate_cache()` makes it look again.
    """

    protocol = "vercd"
    cachable = False

    def __init__(
        self,
        endpoint_url: str | None = None,
        token: str | None = None,
        ca_file: str | None = None,
        build: bool = True,
        resolved: dict[str, str] | None = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.client = Client(endpoint_url, token, ca_file)
        self.may_build = build
        self.resolved = dict(resolved or {})

    def __reduce__(self) -> tuple[Any, ...]:
        client = self.client
        return type(self), (client.url, client.token, client.ca_file, self.may_build, self.resolved)

    def invalidate_cache(self, path: str | None = None) -> None:
        self.resolved.clear()

    def _locate(self, path: str) -> tuple[str, str, str]:
        """The version as path names it, the same by its number, and the path inside it."""
        parts, inside = split_ref(path)
        named = "/".join(parts)
        if parts[0] not in TOP:
            raise FileNotFoundError(f"vercd://{path}: paths start with one of {', '.join(TOP)}")
        if named not in self.resolved:
            self.resolved.setdefault(named, self.client.show(named).ref)
        return named, self.resolved[named], inside

    def _show_again(self, ref: str) -> Json:
        """A version that goes while it is read must not seem merely to have fewer files."""
        try:
            return self.client.show(ref).info
        except NotFound as error:
            raise Error(str(error), "gone") from None

    def _list(self, ref: str, inside: str, build: bool, **paging: Any) -> Json:
        try:
            return self.client.call("GET", route(ref, "/files"), path=inside, **paging)
        except NotFound:
            self._show_again(ref)
            raise
        except NotBuilt as unbuilt:
            recipe = self._show_again(ref).get("recipe", {})
            if not (build and self.may_build and recipe.get("lazy", True)):
                raise
            try:
                self.client.build(ref, retry=False)
            except (NotFound, OSError) as error:
                raise Error(f"{ref} was not built: {error}") from None
            except Error as error:
                if error.code == "denied":
                    raise NotBuilt(f"{unbuilt} ({error})") from None
                raise
        return self._list(ref, inside, False, **paging)

    def _follow(self, ref: str, inside: str) -> Json | None:
        """What a symlink leads to, unless that is nothing, or a folder on the way to the link."""
        try:
            target = self._list(ref, inside, False, limit=1)
        except NotFound:
            return None
        parts = inside.split("/") if target["entry"]["type"] == "folder" else []
        above = (self._list(ref, "/".join(parts[:n]), False, limit=1) for n in range(len(parts)))
        return None if any(one["inode"] == target["inode"] for one in above) else target["entry"]

    def _describe(self, named: str, ref: str, entry: Json) -> Json:
        inside = os.fsdecode(unquote_to_bytes(entry["path"]))
        if entry["type"] == "symlink":
            entry = self._follow(ref, inside) or entry
        kind = {"file": "file", "folder": "directory", "symlink": "link"}[entry["type"]]
        info = {"name": f"{named}/{inside}".rstrip("/"), "type": kind, "size": entry["size"]}
        return info | {"version": ref, "sha256": entry.get("sha256")}

    def _list_above(self, path: str) -> list[Json]:
        if not path:
            return [_folder(kind) for kind in TOP]
        if path.partition("/")[0] not in TOP:
            raise FileNotFoundError(f"vercd://{path}")
        refs = (one.ref for one in self.client.versions(path))
        below = (ref.removeprefix(f"{path}/") for ref in refs if ref.startswith(f"{path}/"))
        names = dict.fromkeys(rest.partition("/")[0] for rest in below)
        if not names and path not in TOP:
            raise FileNotFoundError(f"vercd://{path}")
        return [_folder(f"{path}/{name}") for name in names]

    def _list_inside(self, path: str, build: bool) -> list[Json]:
        named, ref, inside = self._locate(path)
        page = self._list(ref, inside, build, limit=PAGE)
        entries = page["entries"] if page["entry"]["type"] == "folder" else [page["entry"]]
        while page["next"]:
            page = self._list(ref, inside, False, limit=PAGE, after=page["next"])
            entries += page["entries"]
        return [self._describe(named, ref, entry) for entry in entries]

    def ls(self, path: str, detail: bool = True, build: bool = True, **_: Any) -> list[Any]:
        path = self._strip_protocol(path).strip("/")
        with _as_file_errors():
            above = _is_above_versions(path)
            infos = self._list_above(path) if above else self._list_inside(path, build)
        return infos if detail else [info["name"] for info in infos]

    def walk(self, path: str, *arguments: Any, **options: Any) -> Any:
        """One that comes from above the versions builds none of them."""
        options.setdefault("build", not _is_above_versions(self._strip_protocol(path)))
        return super().walk(path, *arguments, **options)

    def info(self, path: str, **_: Any) -> Json:
        path = self._strip_protocol(path).strip("/")
        with _as_file_errors():
            if _is_above_versions(path):
                self._list_above(path)
                return _folder(path)
            named, ref, inside = self._locate(path)
            if not inside:
                return _folder(path) | {"version": ref}
            return self._describe(named, ref, self._list(ref, inside, True, limit=1)["entry"])

    def _type(self, path: str) -> str | None:
        """fsspec's own tests would take an unreachable daemon for a missing file."""
        try:
            return str(self.info(path)["type"])
        except FileNotFoundError:
            return None

    def exists(self, path: str, **_: Any) -> bool:
        return self._type(path) is not None

    def isfile(self, path: str) -> bool:
        return self._type(path) == "file"

    def isdir(self, path: str) -> bool:
        return self._type(path) == "directory"

    def _open(self, path: str, mode: str = "rb", **options: Any) -> "VercdFile":
        if mode != "rb":
            raise PermissionError("versions never change; vercd.add() makes one from a folder")
        info = self.info(path)
        if info["type"] != "file":
            raise IsADirectoryError(f"vercd://{path}")
        return VercdFile(self, info, options)


class VercdFile(AbstractBufferedFile):  # type: ignore[misc]
    def __init__(self, filesystem: VercdFileSystem, info: Json, options: Json) -> None:
        self.details = info
        super().__init__(filesystem, info["name"], "rb", size=info["size"], **options)

    def _fetch_range(self, start: int, end: int) -> bytes:
        end = min(end, self.size)
        if start >= end:
            return b""
        content = route(self.details["version"], "/content")
        inside = {"path": split_ref(self.path)[1]}
        wanted = {"Range": f"bytes={start}-{end - 1}"}
        with request(self.fs.client.daemon, "GET", content, inside, wanted) as response:
            data = response.read()
            return data if response.status == 206 else data[start:end]
