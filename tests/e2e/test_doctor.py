"""doctor finds what is wrong, and says how to mend it."""

import json

import pytest
from harness import VERCD, run, write_tree
from servers.common import free_port
from teamwork import add_files, entry_paths


def examine(home, **options):
    """The findings by check, and the checks that failed. The disk is the machine's own affair."""
    checks = home.json("doctor", status=None, **options)["checks"]
    failed = {check["check"] for check in checks if not check["ok"]} - {"disk"}
    return {check["check"]: check["message"] for check in checks}, failed


def test_healthy_machine_passes_and_no_daemon_is_started(make_home, shared_store):
    home = make_home(**shared_store.env)
    findings, failed = examine(home)
    assert {"fuse", "sandbox", "credentials", "store"} <= set(findings)
    assert (failed, home.daemon_pid()) == (set(), None)
    home.run("init")
    findings, failed = examine(home)
    assert failed == set() and "create-if-absent" in findings["store"]


def test_missing_programs_are_named_with_their_packages(home):
    findings, failed = examine(home, env={"PATH": "/nowhere"})
    assert {"sandbox", "git"} <= failed
    assert "bubblewrap" in findings["sandbox"] and "apt install git" in findings["git"]
    assert "FAILED" in home.run("doctor", env={"PATH": "/nowhere"}, status=1).stdout


def test_sandbox_that_the_kernel_refuses_is_explained(home, tmp_path):
    script = "#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1\n"
    (write_tree(tmp_path / "bin", {"bwrap": script}) / "bwrap").chmod(0o755)
    findings, failed = examine(home, env={"PATH": f"{tmp_path}/bin:/usr/bin:/bin"})
    assert failed == {"sandbox"} and "no-sandbox" in findings["sandbox"]


@pytest.mark.s3
def test_wrong_keys_are_reported_and_not_shown(make_home, minio):
    wrong = {"AWS_SECRET_ACCESS_KEY": "dummy-wrong-secret", "VERCD_STORE": minio.url("doctor")}
    findings, failed = examine(make_home(**(minio.env | wrong)))
    assert failed == {"credentials"} and "so replace them" in findings["credentials"]
    assert "dummy-wrong-secret" not in str(findings)


def test_store_that_does_not_answer_is_named(make_home):
    address = f"127.0.0.1:{free_port()}"
    findings, failed = examine(make_home(VERCD_STORE=f"webhdfs://{address}/vercd"))
    assert failed == {"credentials"} and address in findings["credentials"]


def test_store_folder_that_has_gone_is_not_taken_for_a_new_one(home, tmp_path):
    add_files(home)
    home.run("stop")
    home.store.rename(tmp_path / "away")
    findings, failed = examine(home)
    assert failed == {"credentials"} and str(home.store) in findings["credentials"]
    assert not home.store.exists()


def test_restored_store_is_reported_with_the_way_out(home):
    add_files(home)
    entry_paths(home.store)[-1].unlink()
    findings, failed = examine(home)
    assert failed == {"daemon"} and "vercd init --rejoin" in findings["daemon"]


def test_machine_without_the_fuse_device_is_told_how_to_get_it(home):
    bare = ("bwrap", "--bind", "/", "/", "--dev", "/dev")
    done = run(*bare, VERCD, "doctor", "--json", env=home.env, status=1)
    (fuse,) = (check for check in json.loads(done.stdout)["checks"] if check["check"] == "fuse")
    assert not fuse["ok"] and "--device /dev/fuse" in fuse["message"]
