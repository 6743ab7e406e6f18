"""Several machines share one store, and one build."""

import base64
import errno
import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import DEADLINE, VERCD, eventually, fails_with
from teamwork import (
    FILES,
    MODEL,
    add_files,
    append_entry,
    await_phase,
    logged_ops,
    read_all,
    refusals,
)

REF = "models/m/v1"


@pytest.fixture
def join(make_home, shared_store):
    return lambda **more: make_home(**shared_store.env, **more)


def start_reader(home):
    return home.start("cat", home.mountpoint / REF / "id")


def await_heartbeat(follower):
    """Only a heartbeat brings the builder's output here."""
    eventually(lambda: any(build.get("output") for build in follower.status()["builds"]))


def output_of(process):
    out, errors = process.communicate(timeout=DEADLINE)
    assert process.returncode == 0, errors
    return out


def test_init_is_all_it_takes_to_see_everything(make_home, shared_store):
    env = {name: value for name, value in shared_store.env.items() if name != "VERCD_STORE"}
    first, second = make_home(**env), make_home(**env)
    assert "which is empty" in first.run("init", "--store", shared_store.url).stdout
    ref = add_files(first)
    first.run("stop")
    second.run("init", "--store", shared_store.url)
    second.run("stop")
    assert read_all(second.mount() / ref) == FILES


def test_new_version_opens_at_once_elsewhere_and_listings_follow(join):
    writer, reader = join(), join()
    add_files(writer)
    folder = reader.mount() / "datasets/d"
    assert not (folder / "v2").exists()
    assert os.readlink(folder / "latest") == "v1"
    add_files(writer, files={"new": b"2"})
    assert (folder / "v2/new").read_bytes() == b"2"
    add_files(writer, files={"new": b"3"})
    eventually(lambda: "v3" in os.listdir(folder) and os.readlink(folder / "latest") == "v3", 10)


def test_four_homes_racing_on_a_new_store_all_get_numbers(join):
    homes = [join() for _ in range(4)]

    def add_three(home):
        marks = [f"{home.folder.name} {turn}".encode() for turn in range(3)]
        return [(add_files(home, files={"mark": mark}), mark) for mark in marks]

    with ThreadPoolExecutor(4) as pool:
        added = dict(pair for pairs in pool.map(add_three, homes) for pair in pairs)
    assert set(added) == {f"datasets/d/v{number}" for number in range(1, 13)}
    mount = homes[0].mount()
    assert {ref: (mount / ref / "mark").read_bytes() for ref in added} == added
    assert all(set(home.states()) == set(homes[0].states()) for home in homes)


def test_four_homes_racing_to_read_share_one_build(join, make_project, gate):
    homes = [join() for _ in range(4)]
    homes[0].register(make_project(MODEL.format(first=gate.hold)))
    for home in homes:
        home.mount("--trust-store")
    readers = [start_reader(home) for home in homes]
    gate.await_runs()
    eventually(lambda: all(home.status()["waiting_readers"] for home in homes))
    gate.open()
    assert len({output_of(reader) for reader in readers}) == 1
    assert gate.runs == 1


def test_four_homes_get_one_result_though_one_builder_is_killed_and_one_suspended(
    join, make_project, gate
):
    killed, suspended, *others = homes = [join(VERCD_CLAIM_TIMEOUT="2") for _ in range(4)]
    killed.register(make_project(MODEL.format(first=gate.hold)))
    for home in homes:
        home.mount("--trust-store")
    killed.run("build", REF, "--detach")
    gate.await_runs(1)
    late_reader = start_reader(suspended)
    await_heartbeat(suspended)
    killed.kill()
    gate.await_runs(2)
    readers = [start_reader(home) for home in others]
    for home in others:
        await_heartbeat(home)
    suspended.kill(signal.SIGSTOP)
    gate.await_runs(3)
    gate.open()
    (result,) = {output_of(reader) for reader in readers}
    entries = others[0].status()["log_entries"]

    suspended.kill(signal.SIGCONT)
    assert output_of(late_reader) == result
    assert (killed.mount() / REF / "id").read_text() == result
    eventually(lambda: not suspended.status()["builds"])
    assert (gate.runs, others[0].status()["log_entries"]) == (3, entries)


def test_builder_that_keeps_beating_is_not_taken_over(join, make_project, gate):
    builder, waiter = join(VERCD_CLAIM_TIMEOUT="2"), join(VERCD_CLAIM_TIMEOUT="2")
    builder.register(make_project(MODEL.format(first=f"{gate.count}; sleep 4")))
    builder.run("build", REF, "--detach")
    gate.await_runs()
    waiter.run("build", REF, "--yes")
    assert gate.runs == 1


def test_log_of_another_machines_build_is_followed(join, make_project, gate, tmp_path):
    builder, follower = join(VERCD_CLAIM_TIMEOUT="3"), join()
    builder.register(make_project(MODEL.format(first=gate.hold)))
    builder.run("build", REF, "--detach")
    gate.await_runs()
    seen = tmp_path / "seen"
    with seen.open("w") as file:
        following = follower.start(VERCD, "log", "-f", REF, stdout=file)
    eventually(lambda: "begun" in seen.read_text(), 20)
    gate.open()
    output_of(following)
    assert [seen.read_text().count(f"{word}\n") for word in ("begun", "ended")] == [1, 1]


def test_abort_from_another_machine_ends_the_build_and_its_readers(join, make_project, gate):
    builder, other = join(), join()
    builder.register(make_project(MODEL.format(first=gate.hold)))
    builder.mount()
    reader = start_reader(builder)
    gate.await_runs()
    other.run("abort", REF)
    assert "Input/output error" in reader.communicate(timeout=DEADLINE)[1]
    eventually(lambda: not builder.status()["builds"])
    assert builder.state(REF) == "aborted"
    assert "begun" in other.run("log", REF).stdout


def test_machine_that_may_not_build_waits_for_one_that_does(home, make_home, make_project, gate):
    home.register(make_project(MODEL.format(first=gate.hold)))
    other = make_home(VERCD_STORE=str(home.store))
    with fails_with(errno.ENODATA):
        (other.mount() / REF / "id").read_text()
    assert "vercd build" in refusals(other)
    home.run("build", REF, "--detach")
    gate.await_runs()
    reader = start_reader(other)
    await_phase(other, "following")
    gate.open()
    assert output_of(reader) == (home.mount() / REF / "id").read_text()


def test_restarted_daemon_takes_its_own_claim_back_at_once(make_home, make_project, gate):
    home = make_home(VERCD_CLAIM_TIMEOUT="3600")
    home.register(make_project(MODEL.format(first=gate.hold)))
    home.run("build", REF, "--detach")
    gate.await_runs()
    home.kill()
    gate.open()
    home.run("build", REF)
    assert (home.state(REF), gate.runs) == ("built", 2)


def test_claim_of_a_machine_cloned_from_this_one_is_respected(home, make_project, gate):
    home.register(make_project(MODEL.format(first=gate.hold)))
    home.run("build", REF, "--detach")
    gate.await_runs()
    home.kill()
    claim = logged_ops(home.store)[-1]
    append_entry(home.store, [claim | {"op": "release"}, claim | {"claim": "c" * 32}], by="a@clone")
    home.run("build", REF, "--detach")
    eventually(lambda: any(build["seconds"] > 1 for build in home.status()["builds"]))
    assert (home.show(REF)["build"]["host"], gate.runs) == ("a@clone", 1)


def test_builder_that_wakes_while_its_successor_builds_gives_way(make_home, make_project, gate):
    late = make_home(VERCD_CLAIM_TIMEOUT="1")
    successor = make_home(VERCD_CLAIM_TIMEOUT="3", VERCD_STORE=str(late.store))
    late.register(make_project(MODEL.format(first=gate.hold)))
    late.mount()
    reader = start_reader(late)
    gate.await_runs(1)
    successor.run("build", REF, "--yes", "--detach")
    await_heartbeat(successor)
    late.kill(signal.SIGSTOP)
    gate.await_runs(2)
    late.kill(signal.SIGCONT)
    await_phase(late, "following")
    gate.open()
    assert output_of(reader) == (successor.mount() / REF / "id").read_text()
    assert gate.runs == 2


def test_versions_with_one_key_share_a_build_across_machines(home, make_home, make_project, gate):
    other, recipes = make_home(VERCD_STORE=str(home.store)), MODEL.format(first=gate.hold)
    home.register(make_project(recipes))
    other.register(make_project(recipes.replace("  m:", "  twin:")))
    home.run("build", REF, "--detach")
    gate.await_runs()
    build = other.start(VERCD, "build", "models/twin")
    await_phase(other, "following")
    gate.open()
    output_of(build)
    assert (other.show("models/twin")["reused_from"], gate.runs) == (REF, 1)


def test_stopped_daemon_hands_its_build_over_at_once(home, make_home, make_project, gate):
    other = make_home(VERCD_STORE=str(home.store), VERCD_CLAIM_TIMEOUT="3600")
    home.register(make_project(MODEL.format(first=gate.hold)))
    home.run("build", REF, "--detach")
    gate.await_runs(1)
    build = other.start(VERCD, "build", REF, "--yes")
    await_phase(other, "following")
    home.kill(signal.SIGTERM)
    gate.await_runs(2)
    gate.open()
    output_of(build)
    assert other.state(REF) == "built"


def test_heartbeat_carries_no_secret(home, make_project, gate):
    recipes = MODEL.format(first=f'echo "is $TOKEN."; {gate.hold}') + "    pass_env: [TOKEN]\n"
    env = {"TOKEN": "dummy-secret-value"}
    home.register(make_project(recipes), env=env)
    home.run("build", REF, "--detach", env=env)

    def tails():
        beats = (json.loads(path.read_text()) for path in home.store.glob("claims/[!.]*"))
        return b"".join(base64.b64decode(beat["log_tail"]) for beat in beats)

    eventually(lambda: b"is " in tails() and b".\n" in tails())
    assert b"dummy-secret" not in tails()
