"""docs/lifecycle.md, on the Fashion-MNIST example with a fifth of its images."""

import gzip
import json
import shutil
from pathlib import Path

import pytest
from building import PYTHON
from harness import run, write_tree
from servers.common import REPOSITORY

# Their time goes to training, and other tests put the same commands under the sanitizers.
pytestmark = pytest.mark.sanitizer("none")

ARCHIVES = "/usr/share/datasets/fashion-mnist"
RELEASE = "production/shop/classifier"
PATIENT = {"timeout": 300}


@pytest.fixture
def make_example(make_project, tmp_path):
    def make(train, test):
        for prefix, count in (("train", train), ("t10k", test)):
            for kind, size in (("images-idx3", 16 + count * 28 * 28), ("labels-idx1", 8 + count)):
                name = f"{prefix}-{kind}-ubyte.gz"
                with gzip.open(Path(ARCHIVES, name)) as whole:
                    write_tree(tmp_path / "raw", {name: gzip.compress(whole.read(size), 1)})
        example = REPOSITORY / "examples/fashion"
        paths = [path for path in example.rglob("*") if path.suffix in (".py", ".yaml")]
        files = {path.relative_to(example): path.read_text() for path in paths}
        recipes = files.pop(Path("vercd.yaml")).replace(ARCHIVES, str(tmp_path / "raw"))
        return make_project(recipes, files)

    return make


def test_from_a_sweep_to_a_release_and_back(home, mount, make_example):
    project = make_example(12_000, 2_000)

    def predict():
        """The release that was used, and what it says of some trousers."""
        pictures = sorted((mount / "datasets/images/v1/test/trouser").iterdir())[:20]
        command = [PYTHON, "-B", project.folder / "predict.py", mount / RELEASE / "latest"]
        used, *lines = run(*command, *pictures, env=home.env).stdout.splitlines()
        assert sum(": trouser (" in line for line in lines) >= 15
        return used.rpartition("/")[2], lines

    home.register(project)
    assert "vercd validate" in home.refuses(
        "promote", "models/classifier", "shop/classifier", "1.0"
    )
    home.run("validate", "datasets/images", "models/classifier", **PATIENT)
    home.run("promote", "models/classifier", "shop/classifier", "1.0")
    first = predict()
    assert first[0] == "1.0"

    sweep = [f"--set=models/classifier:lr={rate}" for rate in ("0.001", "0.05", "0.15")]
    home.register(project, "metrics/accuracy", "--build", *sweep, **PATIENT)
    rows = home.json("compare", "metrics/accuracy", "--sort", "accuracy")["rows"]
    accuracies = [row["numbers"]["accuracy"] for row in rows]
    assert len(rows) == 4 and accuracies == sorted(accuracies, reverse=True)
    assert rows[-1]["ref"] == "metrics/accuracy/v2"

    worst, best = "models/classifier/v2", "models/classifier/v4"
    verdict = home.run("validate", worst, status=1).stdout
    assert "below the min of 0.75" in verdict and "by_class.sandal fell" in verdict
    assert "failed validation" in home.refuses("promote", worst, "shop/classifier", "1.1")
    assert home.json("validate", best)["versions"][0]["baselines"] == [f"{RELEASE}/1.0"]
    assert "a probability for each class" in home.run("log", "--validation", best).stdout
    home.run("promote", best, "shop/classifier", "1.1")
    second = predict()
    assert second[0] == "1.1" and second[1] != first[1]

    home.run("deprecate", f"{RELEASE}/1.1")
    assert predict() == first
    home.run("deprecate", "--undo", f"{RELEASE}/1.1")
    assert predict() == second


def test_latency_is_measured_and_shared_only_on_the_hardware_that_it_names(
    home, make_home, make_example, tmp_path
):
    script = f"#!/bin/sh\n{shutil.which('lscpu')}\necho 'Model name: Another processor'\n"
    (write_tree(tmp_path / "bin", {"lscpu": script}) / "lscpu").chmod(0o755)
    other = make_home(VERCD_STORE=str(home.store), PATH=f"{tmp_path}/bin:/usr/bin:/bin")
    project = make_example(256, 100)
    home.register(project)
    home.run("build", "models/classifier", **PATIENT)

    assert "Another processor" in other.refuses("build", "--yes", "metrics/latency/v1")
    assert home.state("metrics/latency/v1") == "registered"
    times = json.loads((home.mount() / "metrics/latency/v1/metrics.json").read_text())["latency_ms"]
    assert 0 < times["p50"] <= times["p99"]

    assert other.register(project) == ["metrics/latency/v2"]
    other.run("build", "metrics/latency/v2", **PATIENT)
    shown = other.show("metrics/latency/v2")
    assert "reused_from" not in shown and shown["build"]["attempts"] == 1
