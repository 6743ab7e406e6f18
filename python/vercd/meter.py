"""Shows a call's progress: as a bar in a terminal or a notebook, and elsewhere not at all."""

import html
import os
import shutil
import sys
import time
from typing import Any

from vercd.errors import printable
from vercd.transport import Json

BAR_WIDTH = 20
# A fork must not use the kernel's sockets.
IMPORTED_IN = os.getpid()


class Meter:
    def show(self, event: Json) -> None:
        """Takes {"task", "detail", "done", "total", "unit"}."""

    def note(self, text: str) -> None:
        """Takes a line that stays."""

    def hide(self) -> None:
        pass


def _describe(event: Json) -> str:
    done, total, unit = event["done"], event["total"], event["unit"]
    if unit == "bytes":
        done, total, unit = done >> 20, total >> 20, "MiB"
    count = f"{done}/{total} {unit}" if total else f"{done} {unit}" if done else ""
    parts = (count, event["task"], event["detail"])
    return " ".join(printable(" - ".join(filter(None, parts))).split())


class TerminalMeter(Meter):
    def __init__(self) -> None:
        self.is_shown = False

    def show(self, event: Json) -> None:
        filled = min(BAR_WIDTH, BAR_WIDTH * event["done"] // max(event["total"], 1))
        bar = f"[{'#' * filled:-<{BAR_WIDTH}}] " if event["total"] else ""
        line = (bar + _describe(event))[: shutil.get_terminal_size().columns - 1]
        print(f"\r{line}\x1b[K", end="", file=sys.stderr, flush=True)
        self.is_shown = True

    def note(self, text: str) -> None:
        self.hide()
        print(printable(text), file=sys.stderr)

    def hide(self) -> None:
        if self.is_shown:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
        self.is_shown = False


class NotebookMeter(Meter):
    """One output, updated in place. It needs no widgets."""

    def __init__(self, display: Any) -> None:
        self.display = display
        self.handle: Any = None
        self.notes: list[str] = []
        self.drawn = 0.0

    def show(self, event: Json) -> None:
        if time.monotonic() - self.drawn < 0.25:
            return
        amount = f' value="{int(event["done"])}" max="{int(event["total"])}"' * bool(event["total"])
        self._draw(f"<progress{amount}></progress> {html.escape(_describe(event))}")

    def note(self, text: str) -> None:
        self.notes.append(printable(text))

    def hide(self) -> None:
        if self.handle is not None or self.notes:
            self._draw("")

    def _draw(self, bar: str) -> None:
        self.drawn = time.monotonic()
        notes = "".join(f"<div>{html.escape(note)}</div>" for note in self.notes)
        bundle = {
            "text/html": f'<div class="tex2jax_ignore mathjax_ignore">{notes}{bar}</div>',
            "text/plain": "\n".join(self.notes),
        }
        if self.handle is None:
            self.handle = self.display(bundle, raw=True, display_id=True)
        else:
            self.handle.update(bundle, raw=True)


def choose_meter() -> Meter:
    ipython = sys.modules.get("IPython")
    if ipython is not None and hasattr(ipython.get_ipython(), "kernel"):
        return NotebookMeter(ipython.display.display) if os.getpid() == IMPORTED_IN else Meter()
    return TerminalMeter() if sys.stderr is not None and sys.stderr.isatty() else Meter()
