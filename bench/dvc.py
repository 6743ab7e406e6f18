"""A DVC project, and its timed commands."""

from pathlib import Path

from .processes import TOOLS, plain_env, run, timed
from .servers import Route

DVC = TOOLS / "dvc/bin/dvc"


class DvcProject:
    """A new repository after `dvc init`, which keeps all its state in folder."""

    def __init__(self, folder: Path, route: Route | None = None) -> None:
        self.folder = folder / "project"
        self.folder.mkdir()
        self._env = plain_env(folder) | {
            "DVC_NO_ANALYTICS": "1",
            "DVC_SITE_CACHE_DIR": str(folder / "site-cache"),
            "ITERATIVE_DO_NOT_TRACK": "1",
        }
        if route:
            self._env |= route.env
        # Written before any command runs, so that not even the first looks for updates.
        settings = folder / ".config/dvc/config"
        settings.parent.mkdir(parents=True)
        settings.write_text("[core]\nanalytics = false\ncheck_update = false\n")
        run("git", "init", "--quiet", env=self._env, cwd=self.folder)
        self.time("init")

    def time(self, *arguments: object) -> float:
        return timed(DVC, *arguments, env=self._env, cwd=self.folder)
