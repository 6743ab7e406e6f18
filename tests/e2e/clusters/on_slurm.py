"""Builds on a real Slurm of two nodes: make test-slurm."""

import os
import signal
from contextlib import suppress
from pathlib import Path

import pytest
from any_engine import *
from any_engine import COPY, Site
from building import WRITE, files_holding, model, output_of, processes_named, spec
from harness import VERCD, eventually
from slurm import Slurm

RANK = "$VERCD_NODE_RANK"


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with Slurm(tmp_path_factory.mktemp("slurm")) as slurm:
        yield slurm


@pytest.fixture
def site(cluster, make_home, tmp_path):
    env = {"SLURM_CONF": cluster.env["SLURM_CONF"], "VERCD_STORE": str(tmp_path / "store")}
    yield Site(cluster, make_home, env, {"type": "slurm"})
    cluster.run("scancel", "--me")
    eventually(lambda: not cluster.is_busy())


def test_a_pending_job_shows_its_reason_and_resources_and_abort_removes_it(site, make_project):
    site.configure(site.home, options="--partition=closed")
    resources = {"cpus": 1.5, "memory": "300M"}
    recipe = model(WRITE, executor="big", resources=resources, image="/a b", pass_env=["KEY"])
    site.home.register(make_project(recipe), env={"KEY": "hush-hush"})
    site.home.run("build", "--detach", "models/m")
    site.await_detail("is pending: PartitionDown")
    (job,) = site.jobs()
    described = site.cluster.describe(job)
    assert all(
        part in described for part in ("CPUs/Task=2", "MinMemoryNode=300M", "Container=/a b")
    )
    assert not files_holding(site.cluster.folder, "hush-hush")
    site.home.run("abort", "models/m")
    assert site.cluster.jobs()[job] == "CANCELLED"
    assert not files_holding(site.home.folder, "hush-hush")


def test_a_recipe_has_its_askers_tools_and_sees_no_ticket(site, make_project, tmp_path):
    site.configure(site.home, folder=tmp_path / "shared")
    run = f"echo $JAVA_HOME; find {tmp_path}/shared/jobs {site.home.folder}/config -type f"
    site.home.register(make_project(model(run, executor="big")))
    assert output_of(site.home, env={"JAVA_HOME": "/jdk"}) == "/jdk\n"


def test_what_slurm_refuses_is_said_at_once(site, make_project):
    site.home.register(make_project(model(WRITE, executor="big", resources={"gpus": 1})))
    assert "Requested node configuration is not available" in site.home.refuses("build", "models/m")


def test_after_a_lost_node_it_goes_on_from_its_checkpoint(site, make_project, gate):
    run = f'ls "$VERCD_STATE" > "$VERCD_OUT/had"; touch "$VERCD_STATE/step"; {gate.hold}'
    site.home.register(make_project(model(run, executor="big")))
    build = site.home.start(VERCD, "build", "models/m")
    gate.await_runs()
    node = site.cluster.run("squeue", "--noheader", "--format=%N").strip()
    doomed = set(processes_named(str(VERCD))) - {build.pid}
    doomed = [pid for pid in doomed if b"\0work\0" in Path(f"/proc/{pid}/cmdline").read_bytes()]
    for pid in doomed:
        os.kill(pid, signal.SIGSTOP)
    site.cluster.run("scontrol", "update", f"NodeName={node}", "State=DOWN", "Reason=test")
    try:
        for pid in doomed:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        gate.await_runs(2)
        gate.open()
        assert build.wait(60) == 0, build.stderr.read()
    finally:
        site.cluster.run("scontrol", "update", f"NodeName={node}", "State=RESUME")
    assert site.files("models/m") == {b"had": (False, b"step\n")} and len(site.jobs()) == 1


def test_all_nodes_get_the_inputs_and_the_first_one_publishes(site, make_project, gate):
    run = f"""{gate.hold}; echo "$(cat "$VERCD_IN_DATA/a") of $VERCD_NODES at $VERCD_FIRST_NODE"
        echo {RANK} > "$VERCD_OUT/rank"; test {RANK} = 0 || {{ sleep 1; echo late; }}"""
    recipe = {
        "run": run,
        "inputs": {"data": "sources/s"},
        "executor": "big",
        "resources": {"nodes": 2},
    }
    site.home.register(
        make_project(spec({"sources/s": "data", "models/m": recipe}), {"data/a": "A"})
    )
    site.home.run("build", "--detach", "models/m")
    gate.await_runs(2)
    assert site.cluster.run("squeue", "--noheader", "--format=%N") == "n[1-2]\n"
    assert site.cluster.run("squeue", "--noheader", "--steps", "--format=%N").split() == [
        "n2",
        "n1",
    ]
    gate.open()
    site.home.run("build", "models/m")
    assert site.files("models/m") == {b"rank": (False, b"0\n")}
    assert sorted(site.home.run("log", "models/m").stdout.splitlines()) == [
        "[node 0] A of 2 at localhost",
        "[node 1] A of 2 at localhost",
        "[node 1] late",
    ]


@pytest.mark.parametrize("rank, cause", [(0, "exited with status 5"), (1, "failed on node 1")])
def test_a_failure_on_one_node_ends_the_command_on_all(site, make_project, gate, rank, cause):
    run = f"""test {RANK} = {rank} || {{ {gate.hold}; }}
        until test -e {gate.folder}/runs; do sleep 0.05; done; echo broken; exit 5"""
    site.home.register(make_project(model(run, executor="big", resources={"nodes": 2})))
    said = site.home.refuses("build", "models/m")
    assert cause in said and f"[node {rank}] broken" in said
    assert site.home.state("models/m") == "failed"
    site.await_rest()


def test_an_item_that_fails_ends_the_other_jobs_and_finished_runs_stay(site, make_project, gate):
    site.configure(site.home, jobs=2)
    run = f"""echo $VERCD_ITEM >> {gate.folder}/items; test $VERCD_ITEM != c || {{ {gate.hold}; }}
        if test $VERCD_ITEM = b -a ! -e {gate.folder}/open; then
            until test -e {gate.folder}/runs; do sleep 0.05; done; echo bad frame; false
        fi; {COPY}"""
    recipe = {"run": run, "inputs": {"logs": "sources/logs"}, "each": "logs", "executor": "big"}
    files = {f"logs/{name}": name for name in "abc"}
    site.home.register(make_project(spec({"sources/logs": "logs", "datasets/d": recipe}), files))
    said = site.home.refuses("build", "datasets/d")
    assert "item 'b'" in said and "[b] bad frame" in said
    site.await_rest()
    gate.open()
    site.home.run("build", "datasets/d")
    assert sorted((gate.folder / "items").read_text().split()) == ["a", "b", "b", "c", "c"]


def test_validate_and_reproduce_run_in_jobs_too(site, make_project, gate):
    check = f'cat "$VERCD_OUT/file"; test -e {gate.folder}/open'
    site.home.register(make_project(model(WRITE, executor="big", validate=check)), "--build")
    said = site.home.run("validate", "models/m", status=1)
    assert (
        "exited with status 1" in said.stdout + said.stderr and "done" in said.stdout + said.stderr
    )
    gate.open()
    site.home.run("validate", "models/m")
    assert site.home.run("reproduce", "models/m").stdout == "models/m/v1 is identical\n"
    assert len(site.jobs()) == 4
