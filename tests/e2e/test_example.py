"""The Fashion-MNIST example, and the demo that runs it."""

import json
import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest
from harness import VERCD, Home, mounts_below, run, snapshot
from servers.common import REPOSITORY

NOBODY = 65534
# As an ordinary user, with a /dev/fuse that all may use, as udev leaves it. The machine's own device
# is not changed: this runs in a mount namespace of its own.
AS_NOBODY = f"""
set -e
mount -t tmpfs -o dev none "$1/devices"
mknod -m 666 "$1/devices/fuse" c 10 229
mount --bind "$1/devices/fuse" /dev/fuse
user="setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups"
trap 'VERCD_HOME="$1/demo/home" $user "$1/vercd" stop' EXIT
$user "$1/scripts/demo" "$1/vercd" "$1/demo"
"""


def check_demo_output(text):
    assert text.count(" registered ") == 4 + 1, "all at first, and then the latency alone"
    assert float(re.search(r'"accuracy": ([\d.]+)', text)[1]) > 0.80
    assert re.search(r"had (\d+) entries before that read, and has \1 now", text)


@pytest.mark.sanitizer("none")
def test_demo_prints_a_real_accuracy_and_leaves_the_users_home_alone(home, mount, env, tmp_path):
    demo = Home(tmp_path / "own/home", env)
    shutil.rmtree(tmp_path / "own")
    try:
        command = [REPOSITORY / "scripts/demo", VERCD, tmp_path / "own"]
        done = run(*command, env=home.env | {"VERCD_STORE": str(home.store)}, timeout=380)
        assert mounts_below(tmp_path / "own/vercd")
    finally:
        demo.close()
    check_demo_output(done.stdout)
    assert (home.states(), os.listdir(env["HOME"])) == ({}, [])


@pytest.mark.slow
@pytest.mark.skipif(os.geteuid() != 0, reason="the other demo test ran as an ordinary user")
@pytest.mark.sanitizer("none")
def test_demo_works_for_an_ordinary_user(env):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "devices").mkdir()
        shutil.copy(VERCD, folder)
        for part in ("scripts", "examples"):
            shutil.copytree(REPOSITORY / part, folder / part)
        run("chown", "-R", f"{NOBODY}:{NOBODY}", folder)
        command = ["unshare", "--mount", "bash", "-c", AS_NOBODY, "bash", folder]
        check_demo_output(run(*command, env=env | {"HOME": name}, cwd="/", timeout=380).stdout)
        assert "copying an input" not in (folder / "demo/home/index/daemon.log").read_text()


@pytest.mark.parametrize(
    "shared_store",
    [pytest.param("minio", marks=pytest.mark.s3), pytest.param("hdfs", marks=pytest.mark.hdfs)],
    indirect=True,
)
def test_a_second_home_reads_the_example_with_no_build(make_home, shared_store, make_project):
    example = REPOSITORY / "examples/fashion"
    sources = [p for p in example.rglob("*") if p.suffix in (".py", ".yaml")]
    project = make_project(None, {p.relative_to(example): p.read_bytes() for p in sources})
    first = make_home(**shared_store.env)
    first.register(project)
    metrics = json.loads((first.mount() / "metrics/accuracy/v1/metrics.json").read_text())
    assert metrics["accuracy"] > 0.80
    assert first.show("datasets/images")["files"] == 70_001

    entries = first.status()["log_entries"]
    second = make_home(**shared_store.env)
    mount = second.mount()
    assert json.loads((mount / "metrics/accuracy/latest/metrics.json").read_text()) == metrics
    images = "datasets/images/v1/test/sneaker"
    assert len(snapshot(mount / images)) == 1000
    assert snapshot(mount / images) == snapshot(first.mountpoint / images)
    assert second.status()["log_entries"] == entries
