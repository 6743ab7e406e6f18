"""What calls return. They hold plain data, and draw themselves as tables in a notebook."""

import html
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from vercd.transport import Json

COLUMNS = ("version", "state", "validation", "lifecycle", "tags", "files", "size", "created")
SHOWN_ROWS = 200


def _format_size(size: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB", "TiB"):
        if size < 1024 or unit == "TiB":
            break
        size /= 1024
    return f"{size:.0f} B" if unit == "B" else f"{size:.1f} {unit}"


def _table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(tag: str, cells: Sequence[object]) -> str:
        start = f'<{tag} style="text-align: left; white-space: pre-wrap">'
        texts = (html.escape("" if cell is None else str(cell)) for cell in cells)
        return "<tr>" + "".join(f"{start}{text}</{tag}>" for text in texts) + "</tr>"

    shown = list(rows)
    if len(shown) > SHOWN_ROWS:
        shown[SHOWN_ROWS:] = [[f"and {len(shown) - SHOWN_ROWS} more"]]
    body = "".join(line("td", row) for row in shown)
    # Without these classes, a notebook takes the text between two dollar signs for a formula.
    return (
        '<table class="tex2jax_ignore mathjax_ignore">'
        f"<thead>{line('th', head)}</thead><tbody>{body}</tbody></table>"
    )


def _pairs(members: Json | None) -> str:
    return "\n".join(f"{name} = {value}" for name, value in (members or {}).items())


@dataclass(frozen=True)
class Version:
    """A version as it was when it was asked for. It serves wherever a REF does."""

    ref: str
    state: str
    validation: str
    lifecycle: str
    experiment: bool = field(repr=False)
    tags: tuple[str, ...] = field(repr=False)
    files: int | None = field(repr=False)
    size: int | None = field(repr=False)
    info: Json = field(repr=False, compare=False)
    """All that the daemon said. From `show`, that includes the recipe, build and locations."""

    @classmethod
    def from_json(cls, info: Json) -> "Version":
        return cls(
            info["ref"],
            info["state"],
            info["validation"],
            info["lifecycle"],
            bool(info.get("experiment")),
            tuple(info.get("tags", ())),
            info.get("files"),
            info.get("bytes"),
            info,
        )

    @property
    def artifact(self) -> str:
        return self.ref.rpartition("/")[0]

    def __str__(self) -> str:
        return self.ref

    def _cells(self) -> list[object]:
        marks = [mark for mark in ("latest", "ready", "experiment") if self.info.get(mark)]
        return [
            self.ref,
            self.state,
            self.validation,
            self.lifecycle,
            ", ".join([*marks, *self.tags]),
            None if self.files is None else f"{self.files:,}",
            None if self.size is None else _format_size(self.size),
            self.info.get("created"),
        ]

    def _repr_html_(self) -> str:
        recipe, annotations = self.info.get("recipe", {}), self.info.get("annotations", {})
        rows = [
            ("description", annotations.get("description") or recipe.get("description")),
            *zip(COLUMNS[1:], self._cells()[1:]),
            ("by", self.info.get("by")),
            ("run", recipe.get("run")),
            ("params", _pairs(recipe.get("params"))),
            ("inputs", _pairs(self.info.get("inputs"))),
            ("annotations", _pairs(annotations.get("values"))),
        ]
        return _table(("version", self.ref), (row for row in rows if row[1]))


class Versions(list[Version]):
    """A list of versions."""

    @classmethod
    def from_json(cls, infos: Iterable[Json]) -> "Versions":
        return cls(map(Version.from_json, infos))

    def _repr_html_(self) -> str:
        return _table(COLUMNS, (version._cells() for version in self))


@dataclass(frozen=True)
class Lineage:
    """A version and all that it was made from, or all that was made from it."""

    versions: Versions
    inputs: dict[str, dict[str, str]]
    """For each version's ref, its inputs' refs by alias."""

    def _repr_html_(self) -> str:
        rows = ((one.ref, one.state, _pairs(self.inputs[one.ref])) for one in self.versions)
        return _table(("version", "state", "inputs"), rows)


@dataclass(frozen=True)
class Validation:
    """A verdict. It is true if the version passed."""

    ref: str
    passed: bool
    steps: list[dict[str, Any]]
    """Each has "name", "passed" and "detail"."""

    def __bool__(self) -> bool:
        return self.passed

    def _repr_html_(self) -> str:
        words = {True: "passed", False: "failed"}
        rows = ((step["name"], words[step["passed"]], step.get("detail")) for step in self.steps)
        return _table((self.ref, words[self.passed], ""), rows)
