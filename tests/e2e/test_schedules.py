"""Schedules: what a run does, and when. No test waits for the clock."""

import json
import shutil
import threading
import time
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from harness import Project, eventually, is_alive, write_tree
from teamwork import read_all

# Half a year away, so that it never comes during a test.
NEVER = f"0 0 1 {(datetime.now(UTC).month + 5) % 12 + 1} *"
RECIPES = """
branch: main
sources:
  logs: logs
models:
  m:
    run: {first}; cat "$VERCD_IN_LOGS"/* code.txt > "$VERCD_OUT/all"
    code: [code.txt]
    inputs: {{logs: sources/logs}}
    validate: '! grep -q bad "$VERCD_OUT/all"'
"""


@pytest.fixture
def make_pipeline(make_project):
    def make(first=":", more=""):
        files = {"code.txt": "code\n", ".gitignore": "*.log\n", "logs/1.log": "one\n"}
        return make_project(RECIPES.format(first=first) + more, files)

    return make


@pytest.fixture
def project(make_pipeline):
    return make_pipeline()


def add(home, project, *flags, **options):
    return home.json("schedule", "add", "n", NEVER, *flags, cwd=project.folder, **options)


def run(home, **options):
    return home.json("schedule", "run", "n", **options)


def new(done):
    return [version["ref"] for version in done["versions"] if version["new"]]


def runs(home):
    return [(each["trigger"], each["state"]) for each in home.json("history", "n")["runs"]]


def output(home):
    return (home.mount() / "models/m/latest/all").read_text()


def miss_times(home, seconds):
    """Stops the daemon, as if that had been a while before the schedule was due."""
    home.run("stop")
    saved = home.folder / "config/schedules/n/schedule.json"
    saved.write_text(
        json.dumps(json.loads(saved.read_text()) | {"due": int(time.time()) - seconds})
    )


def test_run_takes_the_branch_and_fresh_data_and_leaves_the_checkout_alone(home, project):
    home.register(project)
    said = home.run("schedule", "add", "n", NEVER, cwd=project.folder)
    assert "only while this home's daemon runs" in said.stderr
    project.git("switch", "-qc", "draft")
    project.commit(files={"code.txt": "draft\n"})
    project.write(files={"code.txt": "uncommitted\n", "logs/2.log": "two\n"})
    before = read_all(project.folder)
    assert new(run(home)) == ["sources/logs/v2", "models/m/v2"]
    assert read_all(project.folder) == before
    assert output(home) == "one\ntwo\ncode\n"
    assert home.show("models/m")["validation"] == "passed"
    assert new(run(home)) == []
    project.git("switch", "-qf", "main")
    assert home.register(project) == []
    assert "run 2 passed" in home.run("schedule", "list").stdout


def test_origin_is_fetched_and_a_tracked_folder_keeps_its_ignored_data(home, project, env):
    project.commit(files={"logs/0.txt": "old\n", "logs/gone.txt": "gone\n"})
    mine = Project(project.folder.parent / "it's $mine", env)
    mine.git("clone", "-q", project.folder, ".")
    mine.write(files={"logs/5.log": "local\n"})
    add(home, mine)
    project.git("rm", "-q", "logs/gone.txt")
    commit = project.commit(files={"logs/0.txt": "pushed\n"})
    assert run(home)["commit"] == commit
    assert output(home) == "pushed\nlocal\ncode\n"
    mine.git("pull", "-q")
    assert home.register(mine) == []


def test_submodules_and_lfs_objects_are_fetched(home, make_project, make_pipeline):
    inner = make_project("", {"part": "inner\n"})
    project = make_pipeline(more="  whole:\n    run: cat lib/part big.bin > $VERCD_OUT/all\n")
    project.git("config", "--global", "protocol.file.allow", "always")
    project.git("lfs", "install", "--local")
    project.git("lfs", "track", "*.bin")
    project.git("submodule", "-q", "add", inner.folder, "lib")
    project.commit(files={"big.bin": "large\n"})
    add(home, project, "models/whole")
    assert new(run(home)) == ["models/whole/v1"]
    assert (home.mount() / "models/whole/v1/all").read_text() == "inner\nlarge\n"


def test_another_branch_makes_experiments(home, project):
    project.git("branch", "trial")
    add(home, project, "--branch", "trial")
    assert {version["experiment"] for version in run(home)["versions"]} == {True}


def test_schedule_with_no_checkout_says_why_a_relative_source_is_missing(home, project):
    url = f"file://{project.folder}"
    home.run("schedule", "add", "n", NEVER, "--repo", url, "--branch", "main")
    assert "has no checkout" in run(home, status=1)["error"]
    project.commit(files={"logs/kept.txt": "kept\n"})
    run(home)
    assert output(home) == "kept\ncode\n"


def test_failure_shows_what_changed_and_tells_the_command_as_text(home, project, tmp_path):
    command = f"printenv VERCD_SCHEDULE VERCD_RUN{{,_STEP,_ERROR,_CHANGES}} > {tmp_path}/told"
    add(home, project, "--on-failure", command)
    run(home)
    assert not (tmp_path / "told").exists()
    subject = "it's $(echo expanded) `echo too`"
    project.git("commit", "-q", "--allow-empty", "-m", subject)
    project.write(files={"logs/2.log": "bad\n"})
    assert run(home, status=1)["step"] == "validate"
    failed = run(home, status=1)
    assert failed["changes"]["since"] == 1
    assert [commit["subject"] for commit in failed["changes"]["commits"]] == [subject]
    told = (tmp_path / "told").read_text()
    assert told.startswith("n\n3\nvalidate\nmodels/m/v2 failed validation")
    for text in (told, home.run("history", "n").stdout, home.run("history").stdout):
        assert subject in text
        assert "input sources/logs: sources/logs/v1 -> sources/logs/v2" in text


def test_model_is_judged_again_when_only_its_metrics_have_changed(home, make_pipeline):
    project = make_pipeline(
        more="""    checks: [{key: a, in: metrics/e, min: 5}]
metrics:
  e: {run: cp metrics.json $VERCD_OUT, code: [metrics.json], inputs: {m: models/m}}
"""
    )
    project.commit(files={"metrics.json": '{"a": 9}'})
    add(home, project)
    run(home)
    project.commit(files={"metrics.json": '{"a": 1}'})
    failed = run(home, status=1)
    assert new(failed) == ["metrics/e/v2"]
    assert "models/m/v1 failed validation" in failed["error"]


def test_each_step_that_fails_is_named(home, make_pipeline):
    project = make_pipeline('cat /proc/sys/kernel/random/uuid > "$VERCD_OUT/id"')
    add(home, project, "--reproduce", "--on-failure", "exit 7")
    failed = run(home, status=1)
    assert (failed["step"], failed["on_failure"]) == ("reproduce", "it exited with status 7")
    project.commit(RECIPES.format(first="exit 3"))
    assert run(home, status=1)["step"] == "build"
    project.commit("models: [")
    assert run(home, status=1)["step"] == "register"
    shutil.rmtree(project.folder)
    assert run(home, status=1)["step"] == "fetch"


def test_tools_are_those_of_add_and_secrets_stay_off_the_disk(home, make_pipeline, tmp_path):
    tool = write_tree(tmp_path / "bin", {"tool": '#!/bin/sh\ntest -n "$TOKEN"\n'}) / "tool"
    tool.chmod(0o755)
    project = make_pipeline("tool", "    pass_env: [TOKEN, CUDA_KEY]\n")
    secrets = {"TOKEN": "first-s3cret", "CUDA_KEY": "second-s3cret"}
    home.run("status")
    add(home, project, env=secrets | {"PATH": f"{tool.parent}:/usr/bin:/bin"})
    run(home)
    home.run("stop")
    project.commit(files={"code.txt": "more\n"})
    assert "no value" in run(home, status=1)["error"]
    run(home, env=secrets)
    home.run("stop")
    assert not [name for name, content in read_all(home.folder).items() if b"s3cret" in content]


@pytest.mark.parametrize(("late", "trigger"), [(0, "time"), (3 * 366 * 86400, "catch-up")])
def test_times_that_have_passed_make_one_run(home, project, late, trigger):
    due = add(home, project)["due"]
    miss_times(home, late)
    eventually(lambda: runs(home) == [(trigger, "passed")])
    home.run("stop")
    assert home.json("schedule", "list")["schedules"][0]["due"] == due


@pytest.mark.parametrize("crashes", [True, False])
def test_runs_never_overlap_and_one_cut_short_is_made_up_for(home, make_pipeline, gate, crashes):
    alone = f"exec 8> {gate.folder}/lock; flock -n 8; {gate.hold}"
    add(home, make_pipeline(alone))
    miss_times(home, 600)
    home.run("status")
    gate.await_runs(1)
    assert "never overlap" in home.refuses("schedule", "run", "n")
    home.kill() if crashes else home.run("stop")
    home.run("status")
    gate.await_runs(2)
    gate.open()
    eventually(lambda: runs(home) == [("catch-up", "interrupted"), ("resumed", "passed")])


def test_removing_a_schedule_ends_its_run_and_forgets_it(home, project, tmp_path):
    pid = tmp_path / "pid"
    project.write(files={"logs/2.log": "bad\n"})
    add(home, project, "--on-failure", f"echo $$ > {pid}.new; mv {pid}.new {pid}; sleep 600")
    assert home.json("schedule", "run", "n", "--detach")["state"] == "running"
    eventually(pid.exists)
    home.run("schedule", "remove", "n")
    assert not is_alive(int(pid.read_text()))
    home.run("stop")
    assert home.json("schedule", "list") == {"schedules": []}
    assert not list(home.folder.glob("*/schedules/*"))


def test_schedule_runs_only_on_its_own_store_and_a_damaged_one_is_reported(home, project, tmp_path):
    add(home, project)
    home.run("stop")
    assert "is for the store" in home.refuses("schedule", "run", "n", "--store", tmp_path / "other")
    home.run("stop")
    (home.folder / "config/schedules/n/schedule.json").write_text("{")
    assert "add it again" in home.run("schedule", "list").stderr
    home.run("schedule", "remove", "n")


def test_git_asks_nobody_for_a_password(home, project, tmp_path):
    asker = write_tree(tmp_path, {"ask": f"#!/bin/sh\ntouch {tmp_path}/asked\n"}) / "ask"
    asker.chmod(0o755)
    with ThreadingHTTPServer(("127.0.0.1", 0), WantsPassword) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/r.git"
        words = ("schedule", "add", "n", NEVER, "--repo", url)
        said = home.refuses(*words, cwd=project.folder, env={"GIT_ASKPASS": str(asker)})
        server.shutdown()
    assert "prompts disabled" in said
    assert not (tmp_path / "asked").exists()


class WantsPassword(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(401)
        self.send_header("WWW-Authenticate", 'Basic realm="git"')
        self.end_headers()


def test_mistakes_are_refused_when_the_schedule_is_added(home, project):
    for status, cause, *words in [
        (2, "is no hour", "add", "n", "0 25 * * *"),
        (2, "in quotes", "add", "n", "0", "2", "a", "b", "c"),
        (2, "time zone", "add", "n", "@daily", "--timezone", "Nowhere/City"),
        (2, "not a valid name", "add", "../n", "@daily"),
        (1, "must be pushed", "add", "n", "@daily", "--branch", "none"),
        (1, "models/none", "add", "n", "@daily", "models/none"),
        (2, "does not take --branch", "run", "n", "--branch", "b"),
        (1, "has no schedule", "run", "n"),
    ]:
        assert cause in home.refuses("schedule", *words, cwd=project.folder, status=status)
    assert not list(home.folder.glob("*/schedules/*"))
    assert add(home, project, env={"TZ": "JST-9"})["next"].endswith("-01 00:00 JST")
    assert "already" in home.refuses("schedule", "add", "n", "@daily", cwd=project.folder)
