"""Runs each GLib test program, so that one command reports on every suite."""

import os
import subprocess
from pathlib import Path

import pytest
from servers.common import REPOSITORY

BUILD = Path(os.environ.get("VERCD_BUILD", REPOSITORY / "build"))


@pytest.mark.parametrize("name", sorted(p.stem for p in Path(__file__).parent.glob("test_*.c")))
def test_program(name):
    env = {k: v for k, v in os.environ.items() if not k.startswith(("VERCD_", "AWS_"))}
    done = subprocess.run(
        [BUILD / "tests/unit" / name],
        env=env | {"AWS_EC2_METADATA_DISABLED": "true"},
        capture_output=True,
        text=True,
        errors="replace",
        timeout=600,
        check=False,
    )
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    assert "\nok " in done.stdout
