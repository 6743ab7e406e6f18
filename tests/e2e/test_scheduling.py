"""Which builds run when, how they end, and what is recorded of them."""

import errno
import os
import re
import signal

import pytest
from building import PYTHON, WRITE, await_waiters, model, output_of, phases, processes_named, spec
from harness import VERCD, eventually, fails_with


def start_three(home, make_project, command, jobs, env=None, **keys):
    recipes = {f"models/{name}": {"run": f"{command} # {name}"} | keys for name in "abc"}
    home.register(make_project(spec(recipes)))
    home.run("build", "--detach", "--jobs", jobs, *recipes, env=env)
    return list(recipes)


def await_phases(home, *wanted):
    eventually(lambda: sorted(phases(home).values()) == list(wanted))


def test_builds_run_side_by_side_up_to_jobs(home, make_project, gate):
    refs = start_three(home, make_project, gate.hold, 2)
    gate.await_runs(2)
    await_phases(home, "building", "building", "queued")
    gate.open()
    home.run("build", *refs)
    assert gate.runs == 3


@pytest.mark.parametrize(
    "resources",
    [
        {"cpus": len(os.sched_getaffinity(0)) * 0.6},
        {"memory": os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") * 2 // 3},
    ],
    ids=["cpus", "memory"],
)
def test_builds_wait_for_their_resources(home, make_project, gate, resources):
    refs = start_three(home, make_project, gate.hold, 8, resources=resources)
    gate.await_runs()
    await_phases(home, "building", "queued", "queued")
    gate.open()
    home.run("build", *refs)
    assert gate.runs == 3


def test_each_build_gets_gpus_of_its_own(home, make_project, gate):
    command = f"echo $CUDA_VISIBLE_DEVICES >> {gate.folder}/gpus; {gate.hold}"
    gpus = {"CUDA_VISIBLE_DEVICES": "4,7"}
    start_three(home, make_project, command, 8, gpus, resources={"gpus": 1})
    gate.await_runs(2)
    await_phases(home, "building", "building", "queued")
    assert sorted((gate.folder / "gpus").read_text().split()) == ["4", "7"]


def test_a_recipe_too_large_for_the_machine_says_so_and_does_not_fail(home, make_project):
    home.register(make_project(model("true", resources={"cpus": 9000})))
    assert "needs 9000 CPUs, and this machine has" in home.refuses("build", "models/m")
    assert home.state("models/m") == "registered"


def test_the_log_says_why_a_detached_build_never_started(home, make_project):
    home.register(make_project(model("true", resources={"cpus": 9000})), "--build", "--detach")
    assert "needs 9000 CPUs" in home.run("log", "-f", "models/m").stdout
    assert "needs 9000 CPUs" in home.run("log", "models/m").stdout


def test_timeout_fails_the_build(home, make_project):
    home.register(make_project(model("trap '' TERM; sleep 600", timeout="0.3s")))
    assert "ran past its timeout" in home.refuses("build", "models/m")
    assert home.state("models/m") == "failed"


def test_retries_keep_the_state_and_start_with_clean_code_and_output(home, make_project):
    command = """test -z "$(ls -A . "$VERCD_OUT" | grep litter)"; touch litter "$VERCD_OUT/litter"
        echo x >> "$VERCD_STATE/tries"; test "$(wc -l < "$VERCD_STATE/tries")" = 3"""
    home.register(make_project(model(command, retries=5)))
    assert "starting attempt 3 of 6" in output_of(home)
    assert home.show("models/m")["build"]["attempts"] == 3


def test_retries_run_out(home, make_project, gate):
    home.register(make_project(model(f"{gate.count}; false | true", retries=1)))
    assert "status 1" in home.refuses("build", "models/m")
    assert gate.runs == 2


@pytest.mark.parametrize("blow", ["abort", "stop", "kill the daemon", "kill the training"])
def test_a_training_killed_halfway_resumes_from_its_checkpoint(
    home, make_project, gate, tmp_path, blow
):
    name = f"{tmp_path}/training"
    train = f"""for step in $(seq "$(cat "$VERCD_STATE/next" || echo 1)" 4); do
        echo $step > "$VERCD_STATE/next"
        if [ $step = 3 ]; then (exec -a {name} sleep $(test -e {gate.folder}/open; echo $?00)); fi
        echo $step >> {gate.folder}/steps
    done"""
    home.register(make_project(model(train)))
    home.run("build", "--detach", "models/m")
    (pid,) = eventually(lambda: processes_named(name))
    if blow == "kill the daemon":
        home.kill()
    elif blow == "kill the training":
        os.kill(pid, signal.SIGKILL)
        eventually(lambda: home.state("models/m") == "failed")
    else:
        home.run(blow, *(["models/m"] if blow == "abort" else []))
    eventually(lambda: not processes_named(name))
    gate.open()
    home.run("build", "models/m")
    assert (gate.folder / "steps").read_text().split() == ["1", "2", "3", "4"]


@pytest.mark.parametrize("flags", [[], ["--no-sandbox"]])
def test_abort_ends_every_descendant_and_fails_the_readers(home, make_project, tmp_path, flags):
    name = f"{tmp_path}/sleeper"
    sleep = f"bash -c 'trap \"\" TERM HUP; exec -a {name} sleep 600'"
    path = home.mount(*flags) / "models/m/v1/file"
    home.register(make_project(model(f"echo begun; (setsid {sleep} &); {sleep} & {sleep}")))
    reader = home.start("cat", path)
    eventually(lambda: len(processes_named(name)) == 3)
    assert "Aborted models/m/v1" in home.run("abort", "models/m").stdout
    assert processes_named(name) == []
    assert "Input/output error" in reader.communicate(timeout=60)[1]
    with fails_with(errno.EIO):
        path.read_text()
    assert home.state("models/m") == "aborted"
    assert "begun" in home.run("log", "models/m").stdout


def test_abort_takes_a_queued_build_out_of_the_queue(home, make_project, gate):
    start_three(home, make_project, gate.hold, 1)
    await_phases(home, "building", "queued", "queued")
    queued = [ref for ref, phase in phases(home).items() if phase == "queued"]
    home.run("abort", queued[0])
    gate.open()
    await_phases(home)
    assert (home.state(queued[0]), home.state(queued[1]), gate.runs) == ("aborted", "built", 2)


def test_log_follows_a_build_to_its_end(home, make_project, gate):
    home.register(make_project(model(f"echo first; {gate.hold}; echo last")))
    home.run("build", "--detach", "models/m")
    follower = home.start(VERCD, "log", "-f", "models/m")
    assert follower.stdout.readline() == "first\n"
    gate.open()
    assert (follower.stdout.read(), follower.wait(60)) == ("last\n", 0)


def test_meta_shows_the_log_and_the_output_so_far(home, mount, make_project, gate):
    home.register(make_project(model(f"echo first; {WRITE}; {gate.hold}")))
    meta = mount / "meta/models/m/v1"
    home.run("build", "--detach", "models/m")
    gate.await_runs()
    assert (meta / "state").read_text() == "building\n"
    assert (meta / "live/file").read_text() == "done\n"
    eventually(lambda: (meta / "log").read_text() == "first\n")
    gate.open()
    home.run("build", "models/m")
    assert sorted(os.listdir(meta)) == ["SHA256SUMS", "code", "info.json", "log", "state"]
    assert (meta / "log").read_text() == "first\n"


def test_a_failed_input_names_itself_to_its_dependants(home, mount, make_project, gate):
    recipes = {
        "datasets/d": "echo no data; exit 4",
        "models/m": {"run": gate.count, "inputs": {"d": "datasets/d"}},
        "metrics/x": {"run": gate.count, "inputs": {"m": "models/m"}},
    }
    home.register(make_project(spec(recipes)))
    for _ in ("while it waits", "at once"):
        with fails_with(errno.EIO):
            os.listdir(mount / "metrics/x/v1")
        message = home.status()["refusals"][-1]["message"]
        assert re.search("metrics/x/v1 needs .*datasets/d/v1 failed", message)
    said = home.refuses("build", "metrics/x")
    assert "datasets/d/v1 failed" in said and "no data" in said
    assert (home.state("metrics/x"), gate.runs) == ("registered", 0)


@pytest.mark.parametrize("flags", [[], ["--no-sandbox"]])
def test_a_build_that_reads_its_own_version_fails(home, make_project, flags):
    home.register(make_project(model(f"cat {home.mount(*flags)}/models/m/v1/file")))
    assert "status 1" in home.refuses("build", "models/m")


def test_a_build_records_who_asked_and_what_it_used(home, mount, make_project):
    work = "import time\nb = b'x' * (80 << 20)\nwhile time.process_time() < 0.3: pass"
    home.register(make_project(model(f'{PYTHON} -c "{work}"; {WRITE}')))
    reader = home.start("cat", mount / "models/m/v1/file")
    reader.wait(60)
    build = home.show("models/m")["build"]
    assert build["asked_by"] == f"cat (pid {reader.pid})"
    assert os.uname().nodename in build["host"]
    assert (build["attempts"], build["exit_status"]) == (1, 0)
    assert build["started"] <= build["finished"]
    assert build["cpu_seconds"] >= 0.25 and build["peak_memory"] >= 80 << 20
    shown = home.run("show", "models/m").stdout
    for label in [
        "asked by",
        "host",
        "started",
        "finished",
        "attempts",
        "exit status",
        "CPU time",
        "peak memory",
    ]:
        assert re.search(f"^{label}  +\\S", shown, re.MULTILINE)


def test_a_build_that_is_cut_short_records_what_it_used(home, make_project, gate):
    work = f"""import os, time\nb = b'x' * (80 << 20)\nwhile time.process_time() < 0.3: pass
os.system('{gate.hold}')"""
    home.register(make_project(model(f'{PYTHON} -c "{work}"; true')))
    home.run("build", "--detach", "models/m")
    gate.await_runs()
    home.run("abort", "models/m")
    build = home.show("models/m")["build"]
    assert build["cpu_seconds"] >= 0.25 and build["peak_memory"] >= 80 << 20


def test_interrupting_the_build_command_leaves_the_build_running(home, mount, make_project, gate):
    home.register(make_project(model(f"{gate.hold}; {WRITE}")))
    command = home.start(VERCD, "build", "models/m")
    gate.await_runs()
    command.terminate()
    command.wait(60)
    reader = home.start("cat", mount / "models/m/v1/file")
    await_waiters(home)
    gate.open()
    assert (reader.communicate(timeout=60)[0], gate.runs) == ("done\n", 1)
