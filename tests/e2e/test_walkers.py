"""What builds a version, and what only passes by."""

import pytest
from building import PYTHON, WRITE, spec
from harness import run


@pytest.fixture
def shell(home, mount, make_project, gate):
    """Runs a script in a mount of two unbuilt versions."""
    recipes = {name: f"{gate.count}; {WRITE} # {name}" for name in ("datasets/d", "models/m")}
    home.register(make_project(spec(recipes)))
    return lambda script, **options: run(
        "bash", "-ec", f"cd {mount}; {script}", env=home.env, cwd=home.folder, **options
    )


def assert_nothing_started(home, gate):
    assert (home.status()["builds"], gate.runs) == ([], 0)
    assert set(home.states().values()) == {"registered"}


@pytest.mark.parametrize(
    "walker",
    [
        "find $PWD",
        "find -L models -path '*/v1/*'",
        "du -sh .",
        "grep -r done .",
        "grep -R done models/m",
        "ls -lR",
        "rg done .",
        "rsync -a models $HOME/copy",
        "cp -r models $HOME/copy",
        "tar cf $HOME/all.tar models",
    ],
)
def test_a_walk_from_above_is_refused_and_builds_nothing(home, shell, gate, walker):
    done = shell(walker, status=None)
    assert done.returncode != 0
    assert "No data available" in done.stderr
    assert "a walk from above builds nothing" in home.run("status").stdout
    assert_nothing_started(home, gate)


def test_tree_builds_nothing(home, shell, gate):
    assert "v1" in shell("tree", status=None).stdout
    assert_nothing_started(home, gate)


def test_git_looking_for_a_repository_builds_nothing(home, shell, gate):
    assert "not a git repository" in shell("cd models/m/v1; git status", status=128).stderr
    assert_nothing_started(home, gate)


def test_stat_cd_parents_and_meta_build_nothing(home, shell, gate):
    script = "stat models/m/v1 models/m/latest/; ls -l . models models/m; ls -ld models/m/v1"
    shell(f"{script}; (cd models/m/v1); find meta -type f -exec cat {{}} +")
    assert shell("cat meta/models/m/latest/state").stdout == "registered\n"
    assert_nothing_started(home, gate)


@pytest.mark.parametrize(
    "script",
    [
        "find models/m/v1",
        "cd models/m; find v1",
        "cd models/m/v1; ls",
        "ls models/m models/m/v1",
        "grep -r done models/m/latest/",
        "du -a models/m/*",
        "find models/m models/m/v1",
    ],
)
def test_a_walker_given_the_version_builds_it(shell, gate, script):
    assert "file" in shell(script).stdout
    assert gate.runs == 1


def test_a_notebook_that_lists_versions_and_opens_one_builds_it(shell, gate):
    code = "import os; print(open(f'models/m/{max(os.listdir(\"models/m\"))}/file').read())"
    assert shell(f"{PYTHON} -", input=code).stdout == "done\n\n"
    assert gate.runs == 1


def test_a_walk_sees_what_is_built(home, shell):
    home.run("build", "models/m")
    assert shell("find datasets models -type f", status=1).stdout == "models/m/v1/file\n"
