"""Versions that get a number but never become latest."""

import os

import pytest
from building import output_of, spec

RECIPES = {
    "models/m": {
        "run": "cat code/*; echo $VERCD_PARAM_LR $VERCD_PARAM_DEPTH",
        "code": ["code"],
        "params": {"lr": 1, "depth": 2},
    },
    "metrics/x": {"run": "true", "inputs": {"m": "models/m"}},
}


@pytest.fixture
def project(home, make_project):
    project = make_project(spec(RECIPES, branch="main"), {"code/a": "main\n", ".gitignore": "*.o"})
    home.register(project)
    return project


def latest(home):
    return [home.show(artifact)["ref"] for artifact in RECIPES]


def test_another_branch_makes_experiments_until_it_is_merged(home, project):
    project.git("switch", "-qc", "idea")
    project.commit(files={"code/a": "idea\n"})
    assert home.register(project, "--build") == ["models/m/v2", "metrics/x/v2"]
    assert home.register(project) == []
    assert latest(home) == ["models/m/v1", "metrics/x/v1"]
    project.git("switch", "-q", "main")
    project.git("merge", "-q", "idea")
    home.register(project, "--build")
    assert latest(home) == ["models/m/v3", "metrics/x/v3"]
    assert home.show("models/m")["reused_from"] == "models/m/v2"


def test_dirty_takes_tracked_files_as_they_are_and_no_others(home, project):
    project.write(files={"code/a": "edited\n", "code/b.o": "ignored\n", "code/c": "untracked\n"})
    assert home.register(project, "--dirty") == ["models/m/v2", "metrics/x/v2"]
    assert home.register(project, "--dirty") == []
    assert output_of(home, "models/m/v2") == "edited\n1 2\n"
    assert latest(home) == ["models/m/v1", "metrics/x/v1"]


def test_a_sweep_makes_each_combination_once(home, project):
    flags = [f"--set=models/m:{text}" for text in ("lr=3", "lr=4", "depth=5", "depth=6")]
    new = home.register(project, *flags)
    models = [ref for ref in new if ref.startswith("models/")]
    assert len(new) == 8 and all(home.show(ref)["experiment"] for ref in new)
    assert {output_of(home, ref)[5:-1] for ref in models} == {"3 5", "3 6", "4 5", "4 6"}
    assert home.register(project, *flags[1:]) == []


def test_a_built_experiment_moves_neither_link(home, mount, project):
    home.run("build", "models/m")
    home.register(project, "--set", "models/m:lr=9", "--build")
    assert [os.readlink(mount / "models/m" / link) for link in ("latest", "ready")] == ["v1"] * 2


def test_what_depends_on_an_experiment_is_one(home, project, make_project):
    home.register(project, "--set", "models/m:lr=9")
    other = make_project(spec({"metrics/y": {"run": "true", "inputs": {"m": "models/m/v2"}}}))
    assert home.show(home.register(other)[0])["experiment"]
    assert "metrics/y" in home.refuses("show", "metrics/y/latest")


def test_only_declared_params_can_be_set(home, project):
    said = home.refuses("register", "--set", "models/m:rate=1", cwd=project.folder)
    assert "declares no param 'rate'" in said
    home.refuses("register", "--set", "lr=1", cwd=project.folder, status=2)
    assert len(home.states()) == 2
