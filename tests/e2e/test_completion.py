"""What Tab offers."""

import re
import signal

import pytest
from harness import VERCD, write_tree
from servers.common import REPOSITORY
from shells import type_line

RECIPES = """
models:
  first: {run: touch $VERCD_OUT/w, validate: exit 0}
  façade: {run: exit 0}
"""
ODD = "odd $(touch ran) `touch ran` 'a\" !b;*"


def offers(home, *words, **options):
    return home.run("--complete", *words, **options).stdout.splitlines()


@pytest.fixture
def registered(home, make_project):
    home.register(make_project(RECIPES))
    home.run("tag", "models/first/v1", "best")
    return home


def test_every_command_and_option_in_help_is_offered_and_no_daemon_starts(home):
    commands = re.findall(r"^  (\w+)  ", home.run("--help").stdout, re.MULTILINE)
    assert offers(home, "") == commands != []
    for command in commands:
        listed = re.findall(
            r"^  (?:-\w, )?(--[\w-]+)", home.run(command, "--help").stdout, re.MULTILINE
        )
        assert offers(home, command, "-") == listed
    assert offers(home, "build", "models/") == []
    assert home.daemon_pid() is None


def test_refs_are_offered_part_by_part_with_the_store_gone(registered):
    home = registered
    home.store.rename(home.folder / "away")
    assert offers(home, "build", "m") == ["models/", "metrics/"]
    assert offers(home, "diff", "models/x", "--json", "models/fi") == ["models/first/"]
    assert offers(home, "show", "--jobs", "2", "models/first/") == [
        f"models/first/{name}" for name in ("v1", "latest", "best")
    ]
    assert offers(home, "show", "models/first/v1", "") == []
    assert offers(home, "show", "--jobs", "") == []
    assert offers(home, "schedule", "r") == ["remove", "run"]


def test_releases_are_offered(registered):
    home = registered
    home.run("validate", "models/first")
    home.run("promote", "models/first/v1", "shop/first", "1.0")
    assert offers(home, "show", "production/") == ["production/shop/"]
    assert offers(home, "show", "production/shop/") == ["production/shop/first/"]
    assert offers(home, "show", "production/shop/first/1") == ["production/shop/first/1.0"]


def test_paths_in_the_mount_are_offered_and_nothing_is_built(registered):
    home, version = registered, registered.mount() / "models/first/v1"
    assert offers(home, "show", str(version)[:-1]) == [str(version)]
    (home.folder / "link").symlink_to(version)
    for path in (f"{version}/", f"{version}/sub/", "link/", "mount/meta/../models/first/latest/"):
        assert offers(home, "add", "datasets/d", path) == []
    assert offers(home, "add", "datasets/d", "", cwd=version) == []
    assert set(home.states().values()) == {"registered"}


def test_daemon_that_does_not_answer_is_given_up_on(registered):
    registered.kill(signal.SIGSTOP)
    assert offers(registered, "build", "models/", status=1) == []


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("regi\t--dry\t", ["register", "--dry-run"]),
        ("show mo\tfa\tl\t", ["show", "models/façade/latest"]),
        ("init --store=fol\t", ["init", "--store=folder/"]),
        ("mount ~/fol\t", ["mount", "HOME/folder/"]),
        ("add x folder/o\t", ["add", "x", f"folder/{ODD}"]),
        ("add x 'folder/o\t", ["add", "x", f"folder/{ODD}"]),
        ('add x "folder/o\t', ["add", "x", f"folder/{ODD}"]),
        ("add x folder/t\t$\t", ["add", "x", "folder/two$(touch ran)"]),
    ],
)
def test_bash_types_names_as_text(registered, line, words):
    home = registered
    write_tree(home.folder / "folder", {ODD: "", "two$(touch ran)": "", "two&": ""})
    env = home.env | {"PATH": f"{VERCD.parent}:/usr/bin", "HOME": str(home.folder), "TERM": "dumb"}
    setup = f". {REPOSITORY}/packaging/completion.bash"
    got = type_line("bash", setup, f"vercd {line}", env=env, cwd=home.folder)
    assert got == [word.replace("HOME", str(home.folder)) for word in words]
    assert not (home.folder / "ran").exists()
