"""Choosing an executor. The tests on real clusters are in clusters/."""

import pytest
from building import WRITE, model, output_of
from harness import write_tree


def configure(home, text):
    write_tree(home.folder, {"config/config.ini": text})


def test_one_recipe_runs_wherever_this_machine_says(home, make_project):
    run = 'echo "$VERCD_NODE_RANK of $VERCD_NODES"'
    home.register(make_project(model(run, executor="gpu", resources={"nodes": 1})))
    assert "add a section [executor gpu]" in home.refuses("build", "models/m")
    assert home.state("models/m") == "registered"
    configure(home, "\ufeff[executor gpu]\r\ntype = Local \r\n")
    home.run("init", "--jobs", "3")
    assert output_of(home) == "0 of 1\n"


def test_a_mistake_in_an_executor_is_named_and_runs_nothing(home, make_project):
    home.register(make_project(model(WRITE, executor="gpu")))
    home.run("stop")
    for settings, complaint in {
        "jobs = 2": "it needs a line 'type = local'",
        "type = slurm\npartition = x": "has no setting 'partition'",
        "type = slurm\njobs = many": "jobs is 'many'",
        "type = slurm\noptions = --comment='x": "a quote that is not closed",
        "type = slurm\npass-env = ABSENT": "pass-env names ABSENT",
        "type = slurm": "cannot run squeue",
        "type = kubernetes": "cannot run kubectl",
    }.items():
        configure(home, f"[executor gpu]\n{settings}\n")
        assert complaint in home.refuses("build", "models/m", env={"PATH": "/nowhere"})
    assert home.state("models/m") == "registered"


@pytest.mark.parametrize(
    "keys, complaint",
    [({"image": "tools:1"}, "runs no images"), ({"resources": {"nodes": 2}}, "needs 2 nodes")],
)
def test_what_needs_a_cluster_is_not_built_without_one(home, make_project, gate, keys, complaint):
    project = make_project(model(gate.count))
    home.register(project, "--build")
    project.commit(model(gate.count, **keys))
    home.register(project)
    assert complaint in home.refuses("build", "models/m")
    assert (home.state("models/m"), gate.runs) == ("registered", 1)
