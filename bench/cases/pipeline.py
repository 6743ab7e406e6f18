"""The overhead of recipes, beside DVC's stages. Both keep their results on the local disk."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

from .. import trees
from ..dvc import DvcProject
from ..home import Home, Trial, new_mount
from ..processes import BenchError, run
from ..rows import Row, Target
from ..workspace import Workspace

STEPS = 15
CHAIN_RESULT = "".join(f"{step}\n" for step in range(1, STEPS + 1))

Definitions = dict[str, object]


def _chain_recipes() -> Definitions:
    """Each step adds a line to the file of the step before."""
    steps: Definitions = {"step1": {"run": 'echo 1 > "$VERCD_OUT/out"'}}
    for step in range(2, STEPS + 1):
        steps[f"step{step}"] = {
            "run": f'(cat "$VERCD_IN_LAST/out"; echo {step}) > "$VERCD_OUT/out"',
            "inputs": {"last": f"datasets/step{step - 1}"},
        }
    return {"datasets": steps}


def _chain_stages() -> Definitions:
    steps: Definitions = {"step1": {"cmd": "echo 1 > out1", "outs": ["out1"]}}
    for step in range(2, STEPS + 1):
        steps[f"step{step}"] = {
            "cmd": f"(cat out{step - 1}; echo {step}) > out{step}",
            "deps": [f"out{step - 1}"],
            "outs": [f"out{step}"],
        }
    return {"stages": steps}


def _commit_recipes(home: Home, project: Path, recipes: Definitions) -> None:
    (project / "vercd.yaml").write_text(json.dumps(recipes, indent=2))
    author = ("-c", "user.name=bench", "-c", "user.email=bench@localhost")
    for command in (("init",), ("add", "."), (*author, "commit", "--message", "Add recipes")):
        run("git", *command, env=home.env, cwd=project)


def _dvc_project(folder: Path, stages: Definitions) -> DvcProject:
    project = DvcProject(folder)
    (project.folder / "dvc.yaml").write_text(json.dumps(stages, indent=2))
    return project


def _check_chain(result: Path) -> None:
    if run("cat", result) != CHAIN_RESULT:
        raise BenchError(f"wrong bytes in {result}")


def _row(title: str, trials: list[Trial[float]], theirs: float | None, bound: float) -> Row:
    ours, target = [trial.result for trial in trials], Target("at least", bound)
    return Row(title, "s", ours, "DVC repro", theirs, target, is_speedup=True).with_costs(trials)


def _no_op_row(work: Workspace, title: str, recipes: Definitions, stages: Definitions) -> Row:
    def measure_dvc() -> float:
        with work.scratch() as folder:
            project = _dvc_project(folder, stages)
            project.time("repro")
            return median(project.time("repro") for _ in work.repeats(3))

    with work.scratch() as folder, new_mount(work, None, None) as home:
        _commit_recipes(home, folder, recipes)
        home.json("register", "--build", cwd=folder)
        entries = home.json("status")["log_entries"]
        trials = [home.time("register", cwd=folder) for _ in work.repeats(5)]
        if home.json("status")["log_entries"] != entries:
            raise BenchError("registering an unchanged project wrote to the log")
    return _row(title, trials, work.peer(f"{title}: DVC", measure_dvc), 20)


def no_op(work: Workspace) -> Iterator[Row]:
    """`vercd register`, with the daemon running, beside `dvc repro`, when all is built and unchanged.

    One project is the chain of 15. The other has one step, on a folder of 10,000 files.
    """
    yield _no_op_row(work, f"No-op `register`, {STEPS} recipes", _chain_recipes(), _chain_stages())
    tree = trees.fashion_test(work)
    recipe = {"run": 'ls "$VERCD_IN_RAW/" > "$VERCD_OUT/out"', "inputs": {"raw": "sources/raw"}}
    stage = {"cmd": "ls ${raw} > out", "deps": ["${raw}"], "outs": ["out"]}
    yield _no_op_row(
        work,
        f"No-op `register`, a source of {tree.title}",
        {"sources": {"raw": str(tree.root)}, "datasets": {"listing": recipe}},
        {"vars": [{"raw": str(tree.root)}], "stages": {"listing": stage}},
    )


def _chain_with_vercd(work: Workspace) -> Trial[float]:
    with work.scratch() as folder, new_mount(work, None, None) as home:
        _commit_recipes(home, folder, _chain_recipes())
        trial = home.time("register", "--build", cwd=folder)
        if any(version["state"] != "built" for version in home.json("ls")["versions"]):
            raise BenchError("'vercd register --build' left a version unbuilt")
        _check_chain(home.mount / f"datasets/step{STEPS}/v1/out")
    return trial


def _chain_with_dvc(work: Workspace) -> float:
    times = []
    for _ in work.repeats(3):
        with work.scratch() as folder:
            project = _dvc_project(folder, _chain_stages())
            times.append(project.time("repro"))
            _check_chain(project.folder / f"out{STEPS}")
    return median(times)


def chain(work: Workspace) -> Iterator[Row]:
    """`vercd register --build` of 15 one-line recipes in a chain, beside `dvc repro`.

    Each repeat has a new project and store. The daemon is running and mounted; `dvc init` is done.
    """
    trials = [_chain_with_vercd(work) for _ in work.repeats(5)]
    theirs = work.peer("chain: DVC", partial(_chain_with_dvc, work))
    yield _row(f"A chain of {STEPS} trivial builds", trials, theirs, 5)
