"""Runs each libFuzzer target: a fixed number of times from a fixed seed, or for FUZZ_SECONDS."""

import os
import re
import subprocess
from pathlib import Path

import pytest
import seeds
from servers.common import REPOSITORY

pytestmark = pytest.mark.sanitizer("address")

BUILD = Path(os.environ.get("VERCD_BUILD", REPOSITORY / "build"))
TARGETS = sorted(path.stem.removeprefix("fuzz_") for path in Path(__file__).parent.glob("fuzz_*.c"))
# Some seconds' worth of each.
RUNS = {
    "cron": 2_000,
    "split": 15_000,
    "blocks": 30_000,
    "aws_profile": 20_000,
    "log": 3_000,
    "recipe": 30_000,
    "s3": 15_000,
    "webhdfs": 20_000,
}
USUAL_RUNS = 50_000
# A complaint of GLib's is a crash, whose input is kept as any other's.
ENV = {"G_SLICE": "always-malloc", "G_DEBUG": "fatal-criticals", "ASAN_OPTIONS": "handle_sigtrap=1"}


@pytest.mark.parametrize("target", TARGETS)
def test_parser_survives_fuzzing(target, tmp_path):
    seconds = os.environ.get("FUZZ_SECONDS")
    corpus = (BUILD if seconds else tmp_path) / "corpus" / target
    corpus.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(getattr(seeds, target)()):
        (corpus / f"seed{index}").write_bytes(seeds.join(seed))
    runs = RUNS.get(target, USUAL_RUNS)
    flags = [f"-max_total_time={seconds}"] if seconds else [f"-runs={runs}", "-seed=1", "-reload=0"]
    flags += [
        "-max_len=8192",
        "-timeout=60",
        "-malloc_limit_mb=256",
        f"-artifact_prefix={BUILD}/{target}-",
    ]
    done = subprocess.run(
        [BUILD / f"tests/fuzz/fuzz_{target}", *flags, corpus],
        env=ENV | {"HOME": str(tmp_path)},
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-8000:]
    assert re.search(rf"^Done {'[0-9]+' if seconds else runs} runs", done.stderr, re.MULTILINE)
    print(re.search(r"^#.*DONE.*", done.stderr, re.MULTILINE)[0])
