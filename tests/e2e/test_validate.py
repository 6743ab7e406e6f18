"""Validating: the steps that always run, the recipe's own command, and JUnit reports."""

import signal
import xml.etree.ElementTree as ET

import pytest
from building import WRITE, files_holding, model, phases, spec
from harness import VERCD, eventually
from teamwork import new_place


def failed_steps(home, ref="models/m", **options):
    (report,) = home.json("validate", ref, status=1, **options)["versions"]
    assert home.show(ref)["validation"] == "failed"
    return {step["name"]: step["detail"] for step in report["steps"] if not step["passed"]}


def validation(home, ref="models/m"):
    return home.show(ref)["validation"]


def test_it_builds_first_and_the_command_sees_the_version_read_only(home, make_project):
    check = 'cat "$VERCD_OUT/file" "$VERCD_IN_D/file"; if touch "$VERCD_OUT/new"; then exit 1; fi'
    recipe = {"run": f"echo trained; {WRITE}", "validate": check, "inputs": {"d": "datasets/d"}}
    home.register(make_project(spec({"datasets/d": WRITE, "models/m": recipe})))
    assert "models/m/v1 passed" in home.run("validate", "models/m").stdout
    shown = home.show("models/m")
    assert (shown["state"], shown["validation"]) == ("built", "passed")
    steps = [step["name"] for step in shown["report"]["steps"]]
    assert steps == ["build", "outputs", "upstream", "validate"]
    assert "\ndone\ndone\n" in home.run("log", "--validation", "models/m").stdout
    assert home.run("log", "models/m").stdout == "trained\n"


def test_it_joins_a_build_that_is_under_way(home, make_project, gate):
    home.register(make_project(model(f"{gate.hold}; {WRITE}")))
    home.run("build", "--detach", "models/m")
    gate.await_runs()
    asker = home.start(VERCD, "validate", "models/m")
    gate.open()
    assert (asker.wait(60), gate.runs, validation(home)) == (0, 1, "passed")


def test_a_failure_takes_ready_away_until_it_passes(home, make_project, tmp_path):
    home.register(make_project(model(WRITE, validate=f"echo too slow; test -e {tmp_path}/fine")))
    assert "too slow" in home.run("validate", "models/m", status=1).stdout
    assert "has no 'ready'" in home.refuses("show", "models/m/ready")
    (tmp_path / "fine").touch()
    home.run("validate", "models/m")
    assert validation(home, "models/m/ready") == "passed"


def test_a_failed_build_fails_only_its_own_validation(home, make_project):
    home.register(make_project(spec({"models/m": "exit 3", "models/good": WRITE})))
    result = home.json("validate", "models/m", "models/good", status=1)
    assert [report["passed"] for report in result["versions"]] == [False, True]
    assert "status 3" in failed_steps(home)["build"]


def test_uncommitted_code_upstream_fails(home, make_project):
    recipes = {
        "datasets/d": {"run": "bash make.sh", "code": ["make.sh"]},
        "models/m": {"run": WRITE, "inputs": {"d": "datasets/d"}},
    }
    project = make_project(spec(recipes), {"make.sh": WRITE})
    project.write(files={"make.sh": f"{WRITE} # changed"})
    home.register(project, "--dirty")
    assert failed_steps(home, "models/m/v1")["upstream"].startswith("datasets/d/v1: its code was")


@pytest.mark.s3
def test_an_altered_pin_fails_though_the_command_cannot_read_it(make_home, make_project, request):
    raw = new_place(request, "minio")
    raw.fill({"a.txt": b"first"})
    home = make_home(**raw.env)
    recipe = {"run": WRITE, "inputs": {"raw": "sources/raw"}}
    recipes = {
        "sources/raw": raw.url,
        "models/m": recipe,
        "models/reader": recipe | {"validate": 'cat "$VERCD_IN_RAW/a.txt"'},
    }
    home.register(make_project(spec(recipes)))
    home.run("validate", "models/m")
    home.run("build", "models/reader")
    raw.fill({"a.txt": b"something else"})
    for ref in ("models/m", "models/reader"):
        assert "sources/raw/v1/a.txt" in failed_steps(home, ref)["upstream"]


def test_damaged_outputs_fail(home, make_project):
    home.register(make_project(model('echo "weights$((6 * 7))" > "$VERCD_OUT/file"')))
    home.run("validate", "models/m")
    (pack,) = files_holding(home.store, "weights42")
    pack.chmod(0o644)
    pack.write_bytes(pack.read_bytes().replace(b"weights42", b"weights43"))
    assert "models/m/v1/file" in failed_steps(home)["outputs"]


def test_the_command_has_the_recipes_timeout(home, make_project, gate):
    home.register(make_project(model(WRITE, validate=gate.hold, timeout="3s", retries=5)))
    assert "ran past its timeout" in failed_steps(home)["validate"]


def test_secrets_are_masked_and_a_missing_one_is_no_verdict(home, make_project, tmp_path):
    secret = {"TOKEN": "hunter2-hunter2"}
    project = make_project(model(WRITE, validate='echo "<$TOKEN>"; false', pass_env=["TOKEN"]))
    home.register(project, "--build", env=secret)
    home.run("stop")
    assert "TOKEN" in home.refuses("validate", "models/m")
    assert validation(home) == "none"
    done = home.run("validate", "models/m", "--junit", tmp_path / "r.xml", env=secret, status=1)
    assert "<***>" in done.stdout
    assert "<***>" in home.run("log", "--validation", "models/m").stdout
    assert files_holding(tmp_path, secret["TOKEN"]) == []


def test_another_homes_command_runs_only_once_accepted(home, make_home, make_project, gate):
    home.register(make_project(model(WRITE, validate=gate.count)), "--build")
    other = make_home(VERCD_STORE=str(home.store))
    refusal = other.refuses("validate", "models/m")
    assert gate.count in refusal and "--yes" in refusal
    assert (gate.runs, validation(other)) == (0, "none")
    other.run("validate", "models/m", "--yes")
    assert (gate.runs, validation(home)) == (1, "passed")


def test_the_command_takes_a_slot_and_its_log_can_be_followed(make_home, make_project, gate):
    home = make_home(VERCD_JOBS="1")
    checked = {"run": WRITE, "validate": f"echo early; {gate.hold}; echo late"}
    home.register(make_project(spec({"models/m": checked, "models/next": f"{WRITE}; true"})))
    asker = home.start(VERCD, "validate", "models/m")
    gate.await_runs()
    home.run("build", "--detach", "models/next")
    eventually(lambda: phases(home) == {"models/next/v1": "queued"})
    follower = home.start(VERCD, "log", "--validation", "-f", "models/m")
    start = "".join(iter(follower.stdout.readline, "early\n"))
    gate.open()
    log = start + "early\n" + follower.stdout.read()
    assert (asker.wait(60), log) == (0, home.run("log", "--validation", "models/m").stdout)


@pytest.mark.parametrize("ending", ["interrupt", "stop", "restart", "never back"])
def test_a_run_that_is_cut_short_leaves_no_verdict(make_home, make_project, gate, ending):
    home = make_home(VERCD_CLAIM_TIMEOUT="2")
    home.register(make_project(model(WRITE, validate=gate.hold)))
    asker = home.start(VERCD, "validate", "models/m")
    gate.await_runs()
    assert validation(home) == "running"
    if ending == "interrupt":
        asker.send_signal(signal.SIGINT)
    elif ending == "stop":
        home.run("stop")
        assert validation(make_home(VERCD_STORE=str(home.store))) == "none"
    else:
        home.kill()
    if ending == "never back":
        home = make_home(VERCD_STORE=str(home.store), VERCD_CLAIM_TIMEOUT="2")
    eventually(lambda: validation(home) == "none")
    assert asker.wait(60) != 0


HOSTILE = r"printf 'a]]><b c=\"&\0\001\033[31m\377\357\277\276\355\240\200\r the end\n'; false"


def read_junit(path):
    """The outcome of each case, once the totals are seen to agree."""
    suite = ET.parse(path).getroot().find("testsuite")
    outcomes = {}
    for case in suite:
        tags = [child.tag for child in case if child.tag != "system-out"]
        outcomes[case.get("classname"), case.get("name")] = tags[0] if tags else "passed"
    found = list(outcomes.values())
    totals = [len(found), *map(found.count, ("failure", "error", "skipped"))]
    assert [int(suite.get(key)) for key in ("tests", "failures", "errors", "skipped")] == totals
    return outcomes, "".join(suite.itertext())


def test_build_reports_each_version_as_junit_whatever_its_log_holds(home, make_project, tmp_path):
    recipes = {
        "datasets/good": WRITE,
        "datasets/bad": HOSTILE,
        "models/m": {"run": WRITE, "inputs": {"a": "datasets/good", "b": "datasets/bad"}},
    }
    home.register(make_project(spec(recipes)))
    path = tmp_path / "reports/build.xml"
    home.refuses("build", "models/m", "--junit", path)
    outcomes, text = read_junit(path)
    assert outcomes == {
        ("datasets/good/v1", "build"): "passed",
        ("datasets/bad/v1", "build"): "failure",
        ("models/m/v1", "build"): "skipped",
    }
    assert 'a]]><b c="&' in text and "the end" in text
    home.run("build", "datasets/good", "--junit", path)
    assert read_junit(path)[0] == {("datasets/good/v1", "build"): "passed"}
    assert "--detach" in home.refuses("build", "models/m", "-d", "--junit", path, status=2)
    assert home.status().get("mount") is None


def test_validate_reports_each_step_as_junit(home, make_project, tmp_path):
    home.register(make_project(model(WRITE, validate=HOSTILE)))
    home.refuses("validate", "models/m", "--junit", tmp_path / "r.xml")
    outcomes, text = read_junit(tmp_path / "r.xml")
    assert list(outcomes.values()) == ["passed", "passed", "passed", "failure"]
    assert 'a]]><b c="&' in text and "the end" in text


@pytest.mark.parametrize("command", ["build", "validate"])
def test_junit_is_written_when_nothing_can_run(home, make_project, tmp_path, command):
    home.register(make_project(model(WRITE)))
    home.refuses(command, "models/typo", "--junit", tmp_path / "r.xml")
    outcomes, text = read_junit(tmp_path / "r.xml")
    assert outcomes == {("vercd", command): "error"} and "models/typo does not exist" in text
    assert "cannot write" in home.refuses(command, "models/m", "--junit", tmp_path)
    assert home.state("models/m") == "registered"
