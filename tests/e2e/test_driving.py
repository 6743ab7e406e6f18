"""The driving example, night after night."""

import json
import re
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
from geodesy import distances
from harness import VERCD, run
from servers.common import REPOSITORY
from splitting import PARTS, read_parts

EXAMPLE = REPOSITORY / "examples/driving"
MODELS = {"models/detection", "models/prediction", "models/planning"}
NIGHT_SECONDS = 300

pytestmark = pytest.mark.slow


@pytest.fixture
def project(make_project):
    project = make_project(None)
    ignored = shutil.ignore_patterns("logs", "__pycache__", "*.xml")
    shutil.copytree(EXAMPLE, project.folder, ignore=ignored, dirs_exist_ok=True)
    project.commit()
    return project


def generate(project, *arguments):
    run("python3", "-B", "generate.py", *arguments, cwd=project.folder, env=project.env)


def run_night(home, status=0):
    """Returns the run, and the artifacts whose recipes it ran."""
    night = home.json("schedule", "run", "nightly", status=status, timeout=NIGHT_SECONDS)
    new = [home.show(version["ref"]) for version in night["versions"] if version["new"]]
    return night, {v["artifact"] for v in new if "run" in v["recipe"] and "reused_from" not in v}


def extracted(home):
    return re.findall(r"extracted \d+ frames from (\S+)", home.run("log", "datasets/frames").stdout)


def depth(home, ref, known):
    if ref not in known:
        inputs = home.show(ref).get("inputs", {}).values()
        known[ref] = 1 + max((depth(home, other, known) for other in inputs), default=0)
    return known[ref]


def check_no_leak(project, parts):
    tracks = {
        log.name: np.loadtxt(log / "gps.csv", delimiter=",", skiprows=1)[:, 1:]
        for log in (project.folder / "logs").iterdir()
    }
    assert parts.keys() == tracks.keys() and set(parts.values()) >= set(PARTS)
    near = [pair for pair, gap in distances(tracks, step=5).items() if gap <= 200]
    assert len(near) > 10
    assert all(parts[a] == parts[b] or "left_out" in (parts[a], parts[b]) for a, b in near)


def test_each_night_costs_what_changed_and_a_skewed_batch_fails(home, mount, project):
    generate(project, 40)
    home.run("schedule", "add", "nightly", "0 2 29 2 *", cwd=project.folder)
    _, everything = run_night(home)
    assert len(extracted(home)) == 40
    assert depth(home, "metrics/system/v1", {}) == 16
    system = json.loads((mount / "metrics/system/v1/metrics.json").read_text())
    assert system["braking_error"] < 0.2
    first = read_parts(mount / "datasets/split/v1")
    log_in = {part: name for name, part in first.items()}
    assert run_night(home)[1] == set()

    generate(project, 1, "--route-of", log_in["train"])
    _, ran = run_night(home)
    assert extracted(home) == ["synthetic-0041"]
    assert ran == everything > MODELS
    for model in MODELS:
        weights = [(mount / model / v / "weights.npz").read_bytes() for v in ("v1", "v2")]
        assert weights[0] != weights[1]

    generate(project, 1, "--route-of", log_in["test"])
    _, ran = run_night(home)
    assert extracted(home) == ["synthetic-0042"]
    datasets = ["frames", "tracks", "split", "labels", *PARTS, "replay"]
    assert ran == {"metrics/system", *(f"datasets/{name}" for name in datasets)}

    generate(project, 10, "--skewed")
    night, _ = run_night(home, status=1)
    assert "datasets/labels/v4" in night["error"]
    assert "share.pedestrian" in home.run("validate", "datasets/labels", status=1).stdout
    assert home.show("datasets/labels/ready")["number"] == 3
    assert "sources/logs" in home.run("history", "nightly").stdout

    last = read_parts(mount / "datasets/split/v4")
    assert first.items() < last.items()
    check_no_leak(project, last)


def test_the_jenkinsfiles_commands_work_with_no_mount(home, project):
    env = home.env | {"PATH": f"{VERCD.parent}:{home.env['PATH']}"}
    for command in re.findall(r"\bsh '([^']+)'", (EXAMPLE / "Jenkinsfile").read_text()):
        run("sh", "-c", command, cwd=project.folder, env=env, timeout=NIGHT_SECONDS)
    assert set(home.states().values()) == {"built"}
    assert home.show("models/stack")["validation"] == "passed"
    for name in ("build.xml", "validate.xml"):
        report = ElementTree.parse(project.folder / name)
        assert len(report.findall(".//testcase")) >= 2
        assert report.findall(".//failure") == []
