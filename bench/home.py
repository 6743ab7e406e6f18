"""A vercd home with its daemon, and what is measured on it."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from .memory import peak_of
from .processes import BUILD, plain_env, run, serving, timed
from .reading import Reading, Way
from .servers import Route, Traffic
from .trees import Tree
from .workspace import Workspace

VERCD = BUILD / "vercd"
T_co = TypeVar("T_co", covariant=True)
T = TypeVar("T")


@dataclass(frozen=True)
class Trial(Generic[T_co]):
    """One repeat: its result, and the requests and the daemon's peak memory meanwhile."""

    result: T_co
    traffic: Traffic | None
    memory: int


class Home:
    """Stands for one machine. Its commands need the block of mounted()."""

    def __init__(self, work: Workspace, folder: Path, mount: Path, route: Route | None) -> None:
        self.folder = folder
        self.mount = mount
        self.route = route
        self.env = plain_env(folder) | {"VERCD_HOME": str(folder)} | (route.env if route else {})
        self.pid = 0
        self.seconds_to_mount = 0.0
        self._limit = work.options.vercd_seconds

    @contextmanager
    def mounted(self, *flags: str) -> Iterator[None]:
        """A new daemon and a new mount, of which the kernel has nothing cached."""
        start = time.perf_counter()
        command = [VERCD, "serve", self.mount, *flags]
        with serving(command, self.env, self.mount, self.folder / "serve.log") as self.pid:
            self.seconds_to_mount = time.perf_counter() - start
            self.json("status")
            yield

    def json(self, *arguments: object, cwd: Path | None = None) -> Any:
        return json.loads(run(VERCD, *arguments, "--json", env=self.env, cwd=cwd or self.folder))

    def watch(self, action: Callable[[], T]) -> Trial[T]:
        if self.route:
            self.route.take_traffic()
        with peak_of(self.pid) as peak:
            result = action()
        return Trial(result, self.route.take_traffic() if self.route else None, peak.size)

    def time(self, *arguments: object, cwd: Path | None = None) -> Trial[float]:
        return self.watch(lambda: timed(VERCD, *arguments, env=self.env, cwd=cwd or self.folder))

    def path(self, tree: Tree) -> Path:
        return self.mount / tree.artifact / "v1"

    def read(self, tree: Tree, way: Way, seed: int = 0) -> Trial[Reading]:
        return self.watch(lambda: way.read(self.path(tree), tree.sums, seed, self._limit))


@contextmanager
def new_home(work: Workspace, store: str | None, route: Route | None) -> Iterator[Home]:
    """With no store, it has a local one of its own."""
    with work.scratch() as folder, work.scratch() as mount:
        home = Home(work, folder, mount, route)
        if store:
            home.env["VERCD_STORE"] = store
        yield home


@contextmanager
def new_mount(
    work: Workspace, store: str | None, route: Route | None, *flags: str
) -> Iterator[Home]:
    with new_home(work, store, route) as home, home.mounted(*flags):
        yield home
