"""What commands print and how they exit, their settings, and the daemon behind them."""

import json
import os
import re
import signal
import subprocess

import pytest
from building import WRITE, Terminal, model, serve_under
from harness import VERCD, eventually, is_alive, mounts_below, run, write_tree


@pytest.fixture
def project(home, make_project):
    project = make_project(model(f"echo working; {WRITE}", description="a model"))
    home.register(project)
    return project


@pytest.mark.parametrize(
    "words",
    [
        "",
        "frobnicate",
        "help frobnicate",
        "--json ls",
        "build",
        "show a b",
        "show nonsense",
        "build model/m",
        "ls nonsense",
        "add photos .",
        "ls --frobnicate",
        "ls --jobs 0",
        "init --cache-size 20",
        "register --dirty --rev HEAD",
        "register --detach",
        "register nonsense",
    ],
)
def test_misuse_exits_with_2(home, words):
    done = home.run(*words.split(), status=2)
    assert done.stdout == "" and done.stderr != ""


def test_failure_exits_with_1_and_prints_no_data(home, project):
    for command in ("show", "build", "log", "path", "abort", "ls"):
        done = home.run(command, "models/absent", "--json", status=1)
        assert done.stdout == "" and "models/absent" in done.stderr
    assert "no build to abort" in home.refuses("abort", "models/m")


def test_every_command_prints_json(home, mount, project):
    assert home.json("init")["store"] == str(home.store)
    assert home.json("mount") == {"mount": str(mount), "already": True}
    assert home.json("add", "sources/s", project.folder / "vercd.yaml")["versions"][0]["new"]
    assert home.json("build", "models/m")["versions"][0]["state"] == "built"
    assert home.json("path", "models/m")["path"] == f"{mount}/models/m/v1"
    assert home.json("log", "models/m")["log"] == "working\n"
    assert home.json("ls", "models")["versions"][0]["latest"]
    assert home.show("models/m") == json.loads((mount / "meta/models/m/v1/info.json").read_text())
    assert home.status()["pid"] == home.daemon_pid()
    assert home.json("unmount") == {"unmounted": str(mount)}
    assert home.json("stop") == {"stopped": True}


def test_ls_and_show_are_for_people(home, project):
    assert home.run("build", "models/m").stdout == "models/m/v1 is built\n"
    assert re.search(r"models/m/v1 +built +1 +5 B.*latest, ready", home.run("ls").stdout)
    shown = home.run("show", "models/m").stdout
    assert "a model" in shown and project.git("rev-parse", "--short=12", "HEAD") in shown


def test_path_builds_and_mounts(home, project):
    home.mount()
    home.run("unmount")
    assert run("cat", home.run("path", "models/m/latest/file").stdout.strip()).stdout == "done\n"


def test_a_path_in_the_mount_is_a_ref_and_naming_it_builds_nothing(home, mount, project):
    for path in ("models/m/latest/file", "meta/models/m/v1/log", "models/m/"):
        assert home.show(mount / path)["ref"] == "models/m/v1"
    script = f"cd {mount}/models/m/v1 && {VERCD} show . --json"
    assert json.loads(run("sh", "-c", script, env=home.env).stdout)["state"] == "registered"
    assert home.status()["builds"] == []


def test_output_that_cannot_be_written_is_a_failure(home, project):
    home.run("build", "models/m")
    for words in ("ls", "show models/m --json", "log models/m"):
        done = run("sh", "-c", f"{VERCD} {words} > /dev/full", env=home.env, status=1)
        assert "cannot write the output" in done.stderr


def test_a_terminal_gets_a_progress_bar_that_is_wiped(home, make_project, gate):
    home.register(make_project(model(f"echo epoch 1; {gate.hold}")))
    with Terminal(home, VERCD, "build", "models/m") as terminal:
        terminal.expect(r"\r\[-+\] Building models/m/v1 .*epoch 1\x1b\[K")
        gate.open()
        terminal.expect(r"\r\x1b\[Kbuilt models/m/v1")
        assert terminal.wait() == 0


def test_a_pipe_gets_plain_lines(home, make_project, gate):
    home.register(make_project(model(gate.hold)))
    command = home.start(VERCD, "build", "models/m", text=False)
    lines = []
    while b"Building models/m/v1\n" not in lines:
        lines.append(command.stderr.readline())
        assert lines[-1]
    gate.open()
    assert not re.search(b"[\r\x1b]", b"".join(lines) + command.stderr.read())


def test_flags_come_before_variables_and_those_before_the_file(home):
    home.run("init", "--jobs", "3")
    for flags, env, jobs in (
        ([], {}, 3),
        ([], {"VERCD_JOBS": "4"}, 4),
        (["--jobs", "5"], {"VERCD_JOBS": "4"}, 5),
    ):
        home.run("stop")
        assert home.json("status", *flags, env=env)["jobs"] == jobs


def test_a_mistake_in_the_settings_names_its_place(home):
    assert "VERCD_JOBS" in home.refuses("ls", env={"VERCD_JOBS": "many"}, status=2)
    write_tree(home.folder, {"config/config.ini": "[vercd]\njbos = 2\n"})
    assert "config.ini: jbos" in home.refuses("ls")


def test_a_mistake_in_the_settings_does_not_keep_the_daemon_from_stopping(home, mount):
    write_tree(home.folder, {"config/config.ini": "nonsense"})
    assert home.json("unmount") == {"unmounted": str(mount)}
    assert home.json("stop") == {"stopped": True}


def test_without_a_home_the_xdg_folders_are_used(env, tmp_path):
    try:
        result = json.loads(run(VERCD, "init", "--json", env=env).stdout)
    finally:
        run(VERCD, "stop", env=env)
    assert result["store"] == f"{env['HOME']}/.local/share/vercd/store"
    assert result["config"] == f"{env['HOME']}/.config/vercd/config.ini"


def test_a_command_that_names_another_store_is_refused_with_the_way_out(home, project, tmp_path):
    other = tmp_path / "other"
    said = home.refuses("ls", "--store", other)
    assert all(part in said for part in (str(home.store), str(other), "vercd stop", "VERCD_HOME"))
    assert not other.exists()
    assert home.json("ls", "--store", "./store/")["versions"]
    home.run("stop")
    assert home.json("ls", "--store", other)["versions"] == []


def test_commands_at_once_start_one_daemon(home):
    commands = [home.start(VERCD, "status", "--json") for _ in range(6)]
    pids = {json.loads(command.communicate(timeout=60)[0])["pid"] for command in commands}
    assert pids == {home.daemon_pid()}


def test_stop_unmounts_and_waits_for_the_daemon_to_end(home, mount):
    pid = home.daemon_pid()
    assert home.run("stop").stdout == "Stopped\n"
    assert not is_alive(pid) and mounts_below(home.folder) == []
    assert "not running" in home.run("stop").stdout
    assert "Nothing is mounted" in home.run("unmount").stdout
    assert home.daemon_pid() is None


def test_mount_recovers_from_a_killed_daemon(home, mount, project):
    home.kill()
    assert (home.mount() / "models/m/v1/file").read_text() == "done\n"
    assert mounts_below(mount) == [str(mount)]


def test_a_second_mount_is_refused_with_the_way_out(home, mount, tmp_path):
    assert "vercd unmount" in home.refuses("mount", tmp_path / "elsewhere")
    assert "other options" in home.refuses("mount", mount, "--no-build")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_serve_runs_in_the_foreground_until_a_signal(home, number):
    daemon = serve_under(home, [], home.mountpoint)
    assert "models" in os.listdir(home.mountpoint)
    assert "already serves" in home.refuses("serve")
    daemon.send_signal(number)
    assert (daemon.wait(60), mounts_below(home.folder)) == (0, [])


def test_serve_under_nohup_outlasts_a_hangup(home, make_project):
    daemon = serve_under(home, ["nohup"])
    daemon.send_signal(signal.SIGHUP)
    home.register(make_project(model("true")), "--build")
    assert home.status()["pid"] == daemon.pid


def test_a_command_says_so_when_the_daemon_goes(home, make_project, gate):
    home.register(make_project(model(gate.hold)))
    for runs, end in enumerate((home.kill, lambda: home.run("stop")), 1):
        command = home.start(VERCD, "build", "models/m", stdout=subprocess.DEVNULL)
        gate.await_runs(runs)
        end()
        assert re.search("stop.*again", command.communicate(timeout=60)[1])
        assert command.returncode == 1
        eventually(lambda: home.daemon_pid() is None)
