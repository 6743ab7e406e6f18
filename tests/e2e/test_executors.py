"""Choosing an executor. The tests on real clusters are in clusters/."""

import base64
import json

import pytest
from building import WRITE, model, output_of, spec
from harness import VERCD, eventually, write_tree

# A Slurm that forgets each job as it ends, as a real one does before a sleeping laptop asks again.
SBATCH = """#!/bin/bash
for word; do case $word in --job-name=*) name=${word#*=} ;; --chdir=*) cd "${word#*=}" ;; esac; done
echo "$$|$name|RUNNING|None|node|$PWD" >"${0%/*}/queue/$name"
(sh "${@: -2}"; rm "${0%/*}/queue/$name") >output 2>&1 </dev/null &
echo $$
"""
SQUEUE = """#!/bin/bash
cd "${0%/*}"
echo "${@: -1}" >asked
cat queue/* 2>/dev/null
test ! -e foreign || sed "s/NAME/${@: -1}/" foreign
"""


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


@pytest.fixture
def forgetful(home, tmp_path):
    """Returns the folder of the engine's commands."""
    folder = write_tree(tmp_path / "slurm", {"sbatch": SBATCH, "squeue": SQUEUE})
    for command in folder.iterdir():
        command.chmod(0o755)
    (folder / "queue").mkdir()
    home.env["PATH"] = f"{folder}:{home.env['PATH']}"
    configure(home, f"[executor big]\ntype = slurm\njobs = 2\nfolder = {tmp_path}/shared\n")
    yield folder
    eventually(lambda: not any((folder / "queue").iterdir()))


def test_a_finished_job_that_the_engine_forgot_still_counts(home, make_project, forgetful):
    home.register(make_project(model(WRITE, executor="big", validate="true")), "--build")
    home.run("validate", "models/m")
    assert home.run("reproduce", "models/m").stdout == "models/m/v1 is identical\n"


def test_a_forgotten_share_of_items_fails_no_build(home, make_project, forgetful, gate):
    run = f'test "$VERCD_ITEM" = a || {{ {gate.hold}; }}; {WRITE}'
    recipe = {"run": run, "inputs": {"logs": "sources/logs"}, "each": "logs", "executor": "big"}
    files = {"logs/a": "A", "logs/b": "B"}
    home.register(make_project(spec({"sources/logs": "logs", "datasets/d": recipe}), files))
    asker = home.start(VERCD, "build", "datasets/d")
    gate.await_runs()
    eventually(lambda: len(list((forgetful / "queue").iterdir())) == 1)
    for _ in range(2):
        (forgetful / "asked").unlink()
        eventually(lambda: (forgetful / "asked").exists() or asker.poll() is not None)
        if asker.poll() is not None:
            break
    gate.open()
    assert asker.wait() == 0, asker.stderr.read()


def test_a_job_of_the_same_name_cannot_name_a_folder_to_remove(
    home, make_project, forgetful, tmp_path
):
    kept = write_tree(tmp_path / "shared", {"state/checkpoint": "x", "jobs/other/ticket": "x"})
    (forgetful / "foreign").write_text(f"1|NAME|FAILED|None|node|{kept}/jobs/..\n")
    home.register(make_project(model(WRITE, executor="big")))
    home.run("build", "--detach", "models/m")
    eventually(
        lambda: home.state("models/m") == "built" or not (kept / "state/checkpoint").exists()
    )
    assert (kept / "state/checkpoint").exists() and (kept / "jobs/other/ticket").exists()


def test_a_pods_sandbox_is_told_to_hide_its_ticket(home, make_project, tmp_path):
    refusing = """#!/bin/sh
test $1 = get && exec echo '{}'
test $1 = create && cat >>"$0.given" && echo >>"$0.given"
test $(wc -l <"$0.given") = 1 && echo '{}'
"""
    folder = write_tree(tmp_path / "engine", {"kubectl": refusing})
    (folder / "kubectl").chmod(0o755)
    home.env["PATH"] = f"{folder}:{home.env['PATH']}"
    configure(home, "[executor big]\ntype = kubernetes\nimage = tools\nno-sandbox = false\n")
    home.register(make_project(model(WRITE, executor="big")))
    home.refuses("build", "models/m")
    secret, job = map(json.loads, (folder / "kubectl.given").read_text().splitlines())
    ticket = json.loads(base64.b64decode(secret["data"]["ticket"]))
    command = job["spec"]["template"]["spec"]["containers"][0]["command"]
    assert not ticket["no_sandbox"] and command[-1].removesuffix("/ticket") in ticket["hidden"]


@pytest.mark.parametrize("executor", ["local", "big"])
def test_no_recipe_sees_an_executors_tickets(home, make_project, forgetful, tmp_path, executor):
    other = write_tree(tmp_path / "other", {"jobs/one/ticket": "hush", "seen": ""})
    with open(home.folder / "config/config.ini", "a") as config:
        config.write(f"[executor other]\ntype = slurm\nfolder = {other}\n")
    home.register(make_project(model(f"find {other} -type f; {WRITE}", executor=executor)))
    assert output_of(home) == f"{other}/seen\n"
