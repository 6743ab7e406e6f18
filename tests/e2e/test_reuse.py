"""Builds with the same key share one result."""

import pytest
from building import WRITE, model, phases, spec
from harness import eventually


@pytest.fixture
def chain(home, make_project, gate):
    """A built project, whose dataset ignores the order of its source."""
    recipes = {
        "sources/s": "data",
        "datasets/d": {
            "run": 'sort "$VERCD_IN_S/a" > "$VERCD_OUT/a"',
            "inputs": {"s": "sources/s"},
        },
        "models/m": {"run": f"{gate.count}; {WRITE}", "inputs": {"d": "datasets/d"}},
        "metrics/x": {"run": gate.count, "inputs": {"m": "models/m"}},
    }
    project = make_project(spec(recipes), {"data/a": "1\n2\n"})
    home.register(project, "--build")
    assert gate.runs == 2
    return project


def test_nothing_runs_after_a_dataset_that_comes_out_the_same(home, chain, gate):
    chain.commit(files={"data/a": "2\n1\n"})
    assert len(home.register(chain, "--build")) == 4
    assert gate.runs == 2
    assert home.show("metrics/x/v2")["reused_from"] == "metrics/x/v1"


def test_what_follows_a_changed_dataset_runs_until_a_result_repeats(home, chain, gate):
    chain.commit(files={"data/a": "3\n"})
    home.register(chain, "--build")
    assert (gate.runs, "reused_from" in home.show("models/m")) == (3, False)


def test_fresh_forces_a_run(home, chain, gate):
    assert home.register(chain, "--fresh", "--build", "models/m") == ["models/m/v2"]
    assert gate.runs == 3
    assert home.register(chain, "models/m") == []


@pytest.mark.parametrize(
    ("change", "runs"),
    [
        ({"params": {"a": 1}}, 2),
        ({"env": {"A": "1"}}, 2),
        ({"code": ["a"]}, 2),
        ({"config": "a"}, 2),
        ({"fingerprint": "echo 1"}, 2),
        ({"description": "words", "timeout": 600, "retries": 1}, 1),
    ],
    ids=str,
)
def test_only_what_can_change_the_output_is_in_the_key(home, make_project, gate, change, runs):
    project = make_project(model(gate.count), {"a": ""})
    home.register(project, "--build")
    project.commit(model(gate.count, **change))
    assert home.register(project, "--build") == ["models/m/v2"]
    assert gate.runs == runs


def test_two_versions_with_one_key_wait_for_one_run(home, make_project, gate):
    home.register(make_project(spec({"models/a": gate.hold, "models/b": gate.hold})))
    home.run("build", "--detach", "--jobs", "2", "models/a", "models/b")
    eventually(lambda: sorted(phases(home).values()) == ["building", "following"])
    gate.open()
    home.run("build", "models/a", "models/b")
    assert gate.runs == 1


def test_a_shared_result_must_still_have_the_outputs(home, make_project):
    project = make_project(model(WRITE))
    home.register(project, "--build")
    project.commit(model(WRITE, outputs=["other"]))
    assert "left no 'other'" in home.refuses("register", "--build", cwd=project.folder)


def test_dry_run_says_what_would_run_and_why(home, chain, gate):
    assert "Nothing would run" in home.run("build", "--dry-run", "metrics/x").stdout
    chain.commit(files={"data/a": "2\n1\n"})
    home.register(chain)
    steps = home.json("build", "--dry-run", "metrics/x")["steps"]
    assert [step["ref"] for step in steps] == ["datasets/d/v2", "models/m/v2", "metrics/x/v2"]
    assert home.state("datasets/d") == "registered"
    home.run("build", "datasets/d")
    said = home.run("build", "--dry-run", "models/m").stdout
    assert "would reuse  models/m/v1 was built from the same" in said
