"""examples/frameworks as a registered project, and the environments that run it.

The tests in this folder need what `make test-frameworks` installs, and only it names their files.
"""

import csv
import json
import shutil
import sys

from harness import eventually, run
from servers.common import REPOSITORY, tool

EXAMPLES = REPOSITORY / "examples/frameworks"
PATIENCE = 300
QUIET = {
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
    "ORT_DISABLE_TELEMETRY": "1",
    "OMP_NUM_THREADS": "1",
    "PYTHONPYCACHEPREFIX": str(REPOSITORY / "build/tools/frameworks/bytecode"),
}


def variables(environment="current"):
    return QUIET | {"PATH": f"{tool('frameworks', environment)}/bin:/usr/bin:/bin"}


class Fleet:
    """The example, mounted, with nothing built. The build of its logs waits at a gate."""

    def __init__(self, home, make_project, gate):
        self.home, self.gate = home, gate
        files = {path.name: path.read_text() for path in EXAMPLES.glob("*.py")}
        recipes = (EXAMPLES / "vercd.yaml").read_text()
        self.recipes = recipes.replace("run: python3 gen", f"run: {gate.hold}; python3 gen")
        self.project = make_project(self.recipes, files)
        home.register(self.project)
        self.mount = home.mount()
        self.logs = self.mount / "datasets/logs/latest"

    def start(self, *command, environment="current"):
        env = self.home.env | variables(environment)
        return self.home.start(*command, env=env, cwd=self.project.folder)

    def release(self, *readers):
        """Lets the build go on, once the readers have started it and wait for it."""

        def are_waiting():
            for reader in readers:
                assert reader.poll() is None, reader.communicate()
            return self.home.status()["waiting_readers"] >= len(readers)

        eventually(are_waiting, PATIENCE)
        self.gate.await_runs()
        self.gate.open()

    def read(self, *command, **options):
        """Runs a program that is the first to read, and returns the JSON lines that it prints."""
        assert set(self.home.states().values()) == {"registered"}
        reader = self.start(*command, **options)
        self.release(reader)
        results = results_of(reader)
        assert self.gate.runs == 1
        return results

    def totals(self, drives=8, only_moving=False):
        """What a reader of the logs must find, worked out without vercd."""
        folder = self.project.folder.parent / "expected"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        run(sys.executable, EXAMPLES / "generate.py", folder, drives)
        tables = [csv.DictReader(path.read_text().splitlines()) for path in folder.iterdir()]
        speeds = [int(row["speed"]) for table in tables for row in table]
        return {"rows": len(speeds) - only_moving * speeds.count(0), "speed": sum(speeds)}


def output_of(process):
    output, errors = process.communicate(timeout=PATIENCE)
    assert process.returncode == 0, output + errors
    return output


def results_of(process):
    lines = output_of(process).splitlines()
    return [json.loads(line[line.index("{") :]) for line in lines if line.endswith("}")]
