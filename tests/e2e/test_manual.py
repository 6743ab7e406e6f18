"""The commands that README.md and --help show are right."""

import re
import shlex

from harness import VERCD, run, write_tree
from servers.common import REPOSITORY

TRAIN = """
import argparse, pathlib
parser = argparse.ArgumentParser()
parser.add_argument("--data", type=pathlib.Path)
parser.add_argument("--out", type=pathlib.Path)
given = parser.parse_args()
(given.out / "weights").write_text(str(sum(map(int, (given.data / "rows").read_text().split()))))
"""


def readme_block(language):
    text = (REPOSITORY / "README.md").read_text()
    (block,) = re.findall(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)
    return block


def test_the_readme_leads_from_a_commit_to_a_release(make_home, make_project, env):
    home = make_home(PATH=f"{VERCD.parent}:{env['PATH']}")
    home.env["HOME"] = str(home.folder)
    home.mount()  # skips where there is no FUSE
    home.run("stop")
    write_tree(home.folder, {"data/raw/rows": "20 22"})
    project = make_project(readme_block("yaml"), {"train.py": TRAIN})
    done = run("bash", "-ec", readme_block("sh"), cwd=project.folder, env=home.env)
    assert done.stdout.splitlines().count("weights") == 2 and "warning" not in done.stderr
    assert (home.folder / "vercd/production/shop/classifier/latest/weights").read_text() == "42"


def test_every_command_has_an_example_that_parses(home):
    names = re.findall(r"^  (\w+)  ", home.run("--help").stdout, re.MULTILINE)
    assert {"init", "register", "build", "shell", "status"} <= set(names)
    examples = {name: home.run(name, "--help").stdout.partition("Example:")[2] for name in names}
    assert home.daemon_pid() is None

    # Settings are read after the words, so a mistake in them keeps an example from being run.
    write_tree(home.folder, {"config/config.ini": "nonsense"})
    assert "config.ini" in home.refuses("init")
    assert "--frobnicate" in home.refuses("init", "--frobnicate", status=2)
    for name, example in examples.items():
        found = re.search(rf"vercd ({name}\b[^)\n]*)", example)
        assert found, f"{name} has no example"
        done = home.run(*shlex.split(found[1]), status=None)
        if name in ("stop", "unmount", "split", "work"):  # these read no settings, and are local
            assert not re.search("--help|as in:", done.stderr), done.stderr
        else:
            assert done.returncode == 1 and "config.ini" in done.stderr, (example, done.stderr)
