"""What a recipe sees, and what of its output becomes the version."""

import pytest
from building import WRITE, model, output_of, processes_named, serve_under, spec
from harness import VERCD, snapshot, write_tree

# Each makes namespaces of its own, and changes nothing outside them.
NO_USER_NAMESPACES = [
    *("unshare", "--map-user=1000", "--map-group=1000", "--keep-caps", "sh", "-ec"),
    """echo 0 > /proc/sys/user/max_user_namespaces
    exec setpriv --inh-caps=-all --ambient-caps=-all "$@" """,
    "sh",
]
NO_FUSE = [
    *("unshare", "--map-root-user", "--mount", "sh", "-ec"),
    'test ! -e /dev/fuse || mount --bind /dev/null /dev/fuse; exec "$@"',
    "sh",
]


@pytest.fixture
def with_input(home, make_project):
    """Registers a command as models/m, whose input 'in' holds a and d/b."""

    def register(command, **others):
        recipes = {
            "sources/s": "data",
            "models/m": {"run": command, "inputs": {"in": "sources/s"}},
        }
        home.register(make_project(spec(recipes | others), {"data/a": "A", "data/d/b": "B"}))

    return register


def test_a_recipe_cannot_read_or_build_an_undeclared_version(
    home, mount, with_input, gate, tmp_path
):
    home.add("sources/private", write_tree(tmp_path / "private", {"a": "private"}))
    with_input(
        f"""cat {mount}/sources/s/v1/a; echo
        for path in {mount}/sources/private/v1/a {mount}/models/other/v1/a {mount}/meta \
            "$VERCD_IN_IN/../../private/v1/a" {home.folder}/cache/inputs/mount/sources/private/v1/a
        do test -e "$path" && echo "sees $path" || echo hidden; done""",
        **{"models/other": gate.count},
    )
    assert output_of(home).split("\n") == ["A", *["hidden"] * 5, ""]
    assert (home.state("models/other"), gate.runs) == ("registered", 0)


def test_a_recipe_cannot_see_the_store_the_settings_or_the_socket(home, make_project):
    home.run("init", "--jobs", "2")
    folders = " ".join(f"{home.folder}/{name}" for name in ("store", "config", "index", "cache"))
    command = f"find {folders} -mindepth 1; VERCD_HOME={home.folder} {VERCD} ls 2>&- || echo none"
    home.register(make_project(model(command)))
    assert output_of(home) == "none\n"


def test_the_users_files_at_the_default_mount_are_not_hidden(home, make_project):
    write_tree(home.mountpoint, {"mine": "mine"})
    home.register(make_project(model(f"cat {home.mountpoint}/mine")))
    assert output_of(home) == "mine"


def test_inputs_are_read_only(home, with_input):
    with_input('echo x > "$VERCD_IN_IN/a"')
    assert "Read-only file system" in home.refuses("build", "models/m")


def test_paths_inside_are_the_same_in_every_home(make_home, make_project):
    recipes = {
        "sources/s": "data",
        "models/m": {"run": "pwd; env | grep ^VERCD_ | sort", "inputs": {"in": "sources/s"}},
    }
    project = make_project(spec(recipes), {"data/a": ""})
    logs = []
    for home in (make_home(), make_home()):
        home.register(project)
        logs.append(output_of(home))
    assert logs[0] == logs[1] and "VERCD_IN_IN=/" in logs[0]


def test_the_recorded_code_stands_in_for_the_checkout(home, make_project):
    project = make_project("", {"a.txt": "old\n", "unlisted": ""})
    command = f"cat a.txt {project.folder}/a.txt; ls -A {project.folder}; echo changed > a.txt"
    project.commit(model(command, code=["a.txt"]))
    home.register(project)
    project.commit(files={"a.txt": "new\n"})
    assert output_of(home) == "old\nold\na.txt\n"
    assert (project.folder / "a.txt").read_text() == "new\n"


@pytest.mark.parametrize("flags", [[], ["--no-sandbox"]])
def test_no_descendant_outlives_the_command(home, make_project, tmp_path, flags):
    home.run("init", *flags)
    name = f"{tmp_path}/straggler"
    write = 'while :; do echo x >> "$VERCD_OUT/file"; done'
    command = f"""setsid bash -c 'exec -a {name} bash -c "$0"' '{write}' &
        until test -s "$VERCD_OUT/file"; do sleep 0.01; done"""
    home.register(make_project(model(command)))
    home.run("build", "models/m")
    assert processes_named(name) == []


def test_a_special_file_in_the_output_is_named(home, make_project):
    home.register(make_project(model('mkdir "$VERCD_OUT/d"; mkfifo "$VERCD_OUT/d/pipe"')))
    assert "$VERCD_OUT/d/pipe" in home.refuses("build", "models/m")
    assert home.state("models/m") == "failed"


def test_a_missing_output_is_named(home, make_project):
    home.register(make_project(model(WRITE, outputs=["file", "weights.npz"])))
    assert "left no 'weights.npz'" in home.refuses("build", "models/m")


def test_the_version_is_just_what_the_command_left(home, mount, make_project):
    command = r"""cd "$VERCD_OUT"; mkdir empty locked; printf x > tool; chmod +x tool
        touch $'\xff\n' locked/f; chmod a-w locked; ln -s tool near; ln -s "$PWD/tool" far"""
    home.register(make_project(model(command)))
    assert snapshot(mount / "models/m/v1") == {
        b"empty": {},
        b"locked": {b"f": (False, b"")},
        b"tool": (True, b"x"),
        b"\xff\n": (False, b""),
        b"near": ("link", b"tool"),
        b"far": ("link", b"tool"),
    }


def test_a_link_into_an_input_is_published_as_what_it_names(home, mount, with_input):
    with_input('ln -s "$VERCD_IN_IN/a" "$VERCD_IN_IN/d" "$VERCD_OUT"')
    assert snapshot(mount / "models/m/v1") == {b"a": (False, b"A"), b"d": {b"b": (False, b"B")}}


def test_a_link_to_what_will_be_gone_fails_the_build(home, make_project):
    home.register(make_project(model('ln -s "$VERCD_STATE/best" "$VERCD_OUT"')))
    assert "copy it instead" in home.refuses("build", "models/m")


def test_another_homes_dead_mount_does_not_stop_a_build(make_home, make_project):
    dead, home = make_home(), make_home()
    dead.mount()
    dead.kill()
    home.register(make_project(model("echo fine")))
    assert output_of(home) == "fine\n"


def test_without_user_namespaces_nothing_runs_until_the_user_says_so(home, make_project, gate):
    daemon = serve_under(home, NO_USER_NAMESPACES)
    home.register(make_project(model(gate.count)))
    said = home.refuses("build", "models/m")
    assert all(part in said for part in ("user.max_user_namespaces", "vercd stop", "--no-sandbox"))
    assert (home.state("models/m"), gate.runs) == ("registered", 0)
    home.run("stop")
    daemon.wait(60)
    serve_under(home, NO_USER_NAMESPACES, "--no-sandbox")
    home.run("build", "models/m")
    assert gate.runs == 1


def test_without_fuse_a_build_gets_copies_of_its_inputs(home, with_input):
    serve_under(home, NO_FUSE)
    with_input('cat "$VERCD_IN_IN/d/b"; touch "$VERCD_IN_IN/new" 2>&- || echo " read-only"')
    assert output_of(home) == "B read-only\n"
    assert "vercd export" in home.refuses("path", "models/m")
