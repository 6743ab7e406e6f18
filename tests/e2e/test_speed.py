"""What makes the mount quick, as counts. `make bench` measures the times."""

import os
import random
from pathlib import Path

from harness import eventually, run, write_tree


def resident_bytes(paths):
    listed = run("fincore", "--bytes", "--noheadings", "--output", "RES", *paths).stdout
    return sum(map(int, listed.split()))


def small_files(home, mount, tmp_path):
    generator = random.Random(4)
    sizes = [1, 4095, 4096, 4097, 65536, 65537, 110_000]
    files = {f"{i % 3}/{i:03}": generator.randbytes(sizes[i % 7]) for i in range(210)}
    folder = mount / home.add("datasets/small", write_tree(tmp_path / "small", files))
    assert sum(len(names) for _, _, names in os.walk(folder)) == len(files)
    return {folder / name: data for name, data in sorted(files.items())}


def test_a_pass_brings_unread_files_into_the_page_cache_with_the_right_bytes(home, mount, tmp_path):
    files = small_files(home, mount, tmp_path)
    paths = list(files)
    for path in paths[:30]:
        path.read_bytes()
    eventually(lambda: resident_bytes(paths[30:]) >= sum(len(files[p]) for p in paths[30:60]))
    assert {path: path.read_bytes() for path in paths} == files


def test_a_look_at_a_few_files_brings_in_no_others(home, mount, tmp_path):
    paths = list(small_files(home, mount, tmp_path))
    for path in paths[:5]:
        path.read_bytes()
    home.status()
    assert resident_bytes(paths[5:]) == 0


def test_the_listeners_go_back_to_sleep(home, mount, tmp_path):
    for path in small_files(home, mount, tmp_path):
        path.read_bytes()
    tasks = Path(f"/proc/{home.daemon_pid()}/task").iterdir()
    listeners = [task for task in tasks if (task / "comm").read_text() == "fuse\n"]
    assert listeners
    eventually(lambda: all(") S " in (task / "stat").read_text() for task in listeners))
