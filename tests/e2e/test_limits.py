"""Past each stated limit, vercd refuses with the limit's name, before it has done the work.

The daemon's memory is capped, so doing the work first would end it. Each test then checks that the
store is as it was, or that the same daemon still serves.
"""

import os
import resource

import pytest
from building import model, serve_under, spec
from harness import eventually, run, write_tree

# A sanitizer's own tables would not fit under the cap.
pytestmark = pytest.mark.sanitizer("none")

MIB = 1 << 20
MEMORY_CAP = 768 * MIB


def cap_memory(home):
    resource.prlimit(home.daemon_pid(), resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))


@pytest.fixture
def home(make_home):
    home = make_home()
    home.status()
    daemon = home.daemon_pid()
    cap_memory(home)
    yield home
    assert home.daemon_pid() == daemon


def refusal(home, *arguments, **options):
    """What a command says that is refused before it writes anything to the store."""
    before = sorted(home.store.rglob("*"))
    said = home.refuses(*arguments, **options)
    assert sorted(home.store.rglob("*")) == before
    return said


def alias_bomb(leaf, levels):
    lines = [f"a0: &a0 [{leaf}]"]
    lines += [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]" for n in range(1, levels)]
    return "\n".join(lines)


def chain(length):
    def link(n):
        return {"run": "true", "inputs": {"x": f"models/m{n - 1}"} if n else {}}

    return spec({f"models/m{n}": link(n) for n in range(length)})


RECIPES = {
    "size": (lambda: "#" * (4 * MIB + 1), "limit of 4.0 MiB"),
    "lists": (lambda: "models: " + "[" * MIB, "more than 32 deep"),
    "mappings": (lambda: "models: " + "{a: " * 100_000, "more than 32 deep"),
    "aliased values": (lambda: alias_bomb("x", 25), "more than 1000000 values"),
    "aliased text": (lambda: alias_bomb("x" * MIB, 5), "64.0 MiB of text"),
    "name": (lambda: spec({"models/" + "n" * 129: "true"}), "at most 128 bytes"),
    "chain": (lambda: chain(1001), "chain of over 1000 unbuilt versions"),
    "fingerprint's errors": (lambda: model("true", fingerprint="yes >&2"), "1.0 MiB"),
    "fingerprint": (lambda: model("true", fingerprint="yes"), "1.0 MiB"),
}


@pytest.mark.parametrize("case", RECIPES)
def test_recipes_past_a_limit_are_refused(home, make_project, case):
    text, words = RECIPES[case]
    assert words in refusal(home, "register", cwd=make_project(text()).folder)


def test_the_longest_chain_is_registered(home, make_project):
    assert len(home.register(make_project(chain(1000)))) == 1000


def test_an_enormous_recipe_file_is_not_read(home, make_project):
    project = make_project(model("true"))
    os.truncate(project.folder / "vercd.yaml", 1 << 40)
    assert "limit of 4.0 MiB" in refusal(home, "register", "--dirty", cwd=project.folder)


def test_enormous_code_is_not_read(home, make_project):
    project = make_project(model("true", code=["big"]), {"big": "small so far"})
    os.truncate(project.folder / "big", 1 << 40)
    said = refusal(home, "register", "--dirty", cwd=project.folder)
    assert "limit of 1.0 GiB" in said and "big" in said


def sweep(values, *params):
    return [f"--set=models/m:{param}={n}" for param in params for n in range(1, values + 1)]


def test_a_sweep_of_a_billion_is_refused(home, make_project):
    project = make_project(model("true", params={"a": 0, "b": 0, "c": 0}))
    said = refusal(home, "register", *sweep(1000, "a", "b", "c"), cwd=project.folder)
    assert "1000 combinations" in said


@pytest.mark.parametrize("followers, size", [(2000, 0), (1, MIB)])
def test_a_registration_too_large_for_the_log_is_refused(home, make_project, followers, size):
    follower = {"run": "true", "inputs": {"m": "models/m"}, "description": "x" + "x" * size}
    artifacts = {f"metrics/f{n}": follower for n in range(followers)}
    project = make_project(spec({"models/m": {"run": "true", "params": {"a": 0}}} | artifacts))
    assert "over 32.0 MiB" in refusal(home, "register", *sweep(1000, "a"), cwd=project.folder)


def test_an_enormous_log_entry_is_not_read(home):
    (home.store / "log/000000").mkdir(parents=True, exist_ok=True)
    with open(home.store / "log/000000/000000000001.json", "wb") as entry:
        entry.truncate(1 << 40)
    said = refusal(home, "add", "sources/s", __file__)
    assert "000000000001.json" in said and "64.0 MiB" in said


def test_folders_nest_256_deep_and_no_deeper(home, tmp_path):
    deepest = write_tree(tmp_path / "tree", {"d/" * 255 + "file": "at the bottom"})
    version = home.mount() / home.add("datasets/deep", deepest)
    assert (version / ("d/" * 255 + "file")).read_text() == "at the bottom"
    write_tree(tmp_path / "tree", {"d/" * 256 + "file": "", "a": ""})
    os.truncate(tmp_path / "tree/a", 1 << 40)
    assert "256 deep" in refusal(home, "add", "datasets/deep", deepest)


def test_links_that_stand_for_too_many_files_fail_the_build(home, make_project, tmp_path):
    """Each folder of the input links twice to the next, so the first stands for 2**60 files."""
    for n in range(60):
        (tmp_path / f"data/{n}").mkdir(parents=True)
        for name in "ab":
            (tmp_path / f"data/{n}/{name}").symlink_to(f"../{n + 1}")
    home.add("sources/data", tmp_path / "data")
    command = 'ln -s "$VERCD_IN_DATA/0" "$VERCD_OUT/all"'
    home.register(make_project(model(command, inputs={"data": "sources/data"})))
    assert "50000000 entries" in home.refuses("build", "models/m")
    assert home.state("models/m") == "failed"


# One folder of 50,000 names, seen 1,024 times through mounts that only the daemon has.
MULTIPLY = """
mount -t tmpfs none "$1" && cd "$1" && mkdir 0 && (cd 0 && seq 50000 | xargs touch) &&
truncate -s 1T 0/1 &&
for n in $(seq 10); do
    mkdir -p $n/a $n/b && mount --rbind $((n - 1)) $n/a && mount --rbind $((n - 1)) $n/b || exit
done && cd / && shift && exec "$@"
"""


@pytest.mark.slow
def test_a_folder_of_too_many_files_is_refused(make_home, tmp_path):
    home = make_home()
    (tmp_path / "many").mkdir()
    serve_under(home, ["unshare", "-rm", "bash", "-c", MULTIPLY, "bash", tmp_path / "many"])
    cap_memory(home)
    said = refusal(home, "add", "datasets/many", tmp_path / "many/10", timeout=300)
    assert "50000000 entries" in said


def test_endless_output_takes_a_bounded_room(home, make_project, gate):
    noise = f"head -c {260 * MIB} < <(yes 'of no interest')"
    home.register(make_project(model(f"echo first; {noise}; echo last; {gate.hold}")))
    home.run("build", "--detach", "models/m")
    gate.await_runs()
    assert int(run("du", "-sm", home.folder / "cache").stdout.split()[0]) <= 130

    def check(log, most):
        assert len(log) <= most and "\0" not in log
        assert log.index("first\n") < log.index("of output is left out") < log.rindex("last\n")

    def whole_log():
        log = home.run("log", "models/m").stdout
        return log.endswith("last\n") and log

    check(eventually(whole_log), 130 * MIB)
    gate.open()
    eventually(lambda: not home.status()["builds"])
    check(home.run("log", "models/m").stdout, 17 * MIB)
