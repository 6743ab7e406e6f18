"""A daemon that is killed: the next command carries on, and no acknowledged version is harmed."""

import errno
import itertools
import os
import random
import re
import select
import signal
import threading
import time
import uuid
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest
from building import WRITE, model, processes_named, spec
from faulty import Remote, new_tree, random_files
from harness import DEADLINE, VERCD, eventually, fails_with, is_alive, mounts_below
from teamwork import FILES, HDFS, S3, add_files, locations, read_all


@pytest.mark.parametrize("command", ["ls", "status", "unmount", "stop"])
def test_the_next_command_clears_the_dead_mounts(home, mount, make_project, gate, command):
    ref = add_files(home)
    home.register(make_project(model(gate.hold, inputs={"data": ref})))
    reader = home.start("cat", mount / "models/m/v1/file")
    gate.await_runs()
    # A mount that is in use cannot simply be unmounted.
    home.start("sleep", "600", cwd=mount / ref)
    home.kill()
    assert (reader.wait(DEADLINE), len(mounts_below(home.folder))) == (1, 2)
    with fails_with(errno.ENOTCONN):
        os.listdir(mount)
    home.run(command)
    assert (mounts_below(home.folder), os.listdir(mount)) == ([], [])
    assert read_all(home.mount() / ref) == FILES


def helpers_of(pid):
    """The daemon's descendants that are vercd too, as `pkill vercd` would find them."""
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for path in lists for child in path.read_text().split()]
    own = [c for c in children if Path(f"/proc/{c}/comm").read_text().startswith("vercd")]
    return own + [helper for child in own for helper in helpers_of(child)]


@pytest.mark.parametrize("no_sandbox", ["0", "1"], ids=["sandbox", "no sandbox"])
@pytest.mark.parametrize("victims", ["the daemon", "its supervisors too"])
def test_a_crash_orphans_no_process_claim_or_output(
    make_home, make_project, gate, tmp_path, no_sandbox, victims
):
    home, name = make_home(VERCD_NO_SANDBOX=no_sandbox), f"{tmp_path}/worker"
    workers = f"for i in 1 2; do (exec -a {name} sleep 600) & done"
    halfway = f'test -e {gate.folder}/open || {{ touch "$VERCD_OUT/half"; {workers}; }}'
    home.register(make_project(model(f"{halfway}; {gate.hold}; {WRITE}")))
    home.run("build", "--detach", "models/m")
    gate.await_runs()
    eventually(lambda: len(processes_named(name)) == 2)
    if victims == "its supervisors too":
        home.kill(signal.SIGSTOP)
        helpers = helpers_of(home.daemon_pid())
        assert len(helpers) == 2
        for pid in helpers:
            os.kill(pid, signal.SIGKILL)
    home.kill()
    assert len(list(home.folder.glob("cache/**/half"))) == 1

    eventually(lambda: home.state("models/m") == "registered")
    eventually(lambda: not processes_named(name) and not list(home.store.glob("claims/*")))
    assert (home.status()["builds"], list(home.folder.glob("cache/**/half"))) == ([], [])
    gate.open()
    assert (read_all(home.mount() / "models/m/v1"), gate.runs) == ({"file": b"done\n"}, 2)


class Story:
    """Takes one home through the kinds of work, and remembers what it has been promised.

    Each of WORK is a generator: it prepares, yields the command that may be cut short, is told
    whether that succeeded, and checks what is left and that the command can be run again.
    """

    WORK = ("register", "publish", "replicate", "gc")

    def __init__(self, make_home, make_project, settings, new_replica):
        self.home, self.new_replica = make_home(**settings), new_replica
        self.project = make_project(model(WRITE))
        self.make_home, self.settings = make_home, settings
        self.promised = {}
        self.numbers = itertools.count()

    def new_files(self):
        return random_files(2, 3000, seed=next(self.numbers))

    def commit(self, files):
        """Two artifacts, whose next versions both hold files."""
        recipe = {"run": 'cp "$VERCD_IN_RAW"/* "$VERCD_OUT"; cat stamp > "$VERCD_OUT/stamp"'}
        recipe |= {"code": ["stamp"], "inputs": {"raw": "sources/raw"}}
        stamp = {"stamp": uuid.uuid4().hex.encode()}
        source = str(new_tree(self.home, files))
        self.project.commit(spec({"sources/raw": source, "models/m": recipe}), stamp)
        return files | stamp

    def register(self):
        files, before = self.new_files(), set(self.home.states())
        self.commit(files)
        done = yield ["register"]
        added = set(self.home.states()) - before
        assert len(added) == 2 or (not added and not done), "a registration is all or nothing"
        again = self.home.register(self.project)
        assert len(added) + len(again) == 2
        self.promised[max([*added, *again])] = files

    def publish(self):
        output = self.commit(self.new_files())
        ref = min(self.home.register(self.project))
        done = yield ["build", ref]
        state = eventually(lambda: {self.home.state(ref)} - {"building"}).pop()
        assert state == "built" or (state == "registered" and not done)
        self.home.run("build", ref)
        self.promised[ref] = output

    def replicate(self):
        files, replica = self.new_files(), self.new_replica()
        ref = add_files(self.home, "datasets/replicated", files)
        self.promised[ref] = files
        done = yield ["replicate", ref, replica]
        is_recorded = ("replica", replica) in locations(self.home, ref)
        assert is_recorded or not done
        if not is_recorded:
            self.home.run("replicate", ref, replica)
        reader = self.make_home(**self.settings | {"VERCD_STORE": replica})
        assert read_all(reader.mount() / ref) == files
        reader.run("stop")

    def gc(self):
        """One pack is dead, and one so nearly that the rest of it is moved."""
        files, number = self.new_files(), next(self.numbers)
        dead = add_files(self.home, "datasets/collected", files | random_files(1, 400_000, number))
        ref = add_files(self.home, "datasets/collected", files)
        self.promised[ref] = files
        self.home.run("delete", dead)
        yield ["gc", "--min-age", "0"]
        self.home.run("verify", ref)
        self.home.run("gc", "--min-age", "0")

    def live_through(self, work, danger):
        """danger(pid, start) calls start() for the command, and may kill the daemon while that runs.

        Returns whether the command got to its end.
        """
        steps = getattr(self, work)()
        words = next(steps)
        pid = self.home.daemon_pid()
        command = danger(pid, lambda: self.home.start(VERCD, *words, cwd=self.project.folder))
        complaint = command.communicate(timeout=DEADLINE)[1]
        done = command.returncode == 0
        assert done or "the daemon" in complaint, complaint
        self.home.run("verify")
        with pytest.raises(StopIteration):
            steps.send(done)
        return done

    def check_promises(self):
        """From another machine, which has nothing but the store."""
        self.home.run("stop")
        other = self.make_home(**{"VERCD_STORE": str(self.home.store)} | self.settings)
        other.run("verify")
        mount = other.mount()
        assert {ref: read_all(mount / ref) for ref in self.promised} == self.promised
        other.run("stop")


def kill(pid):
    os.kill(pid, signal.SIGKILL)
    eventually(lambda: not is_alive(pid))


class KillAtStep:
    """A danger: death at the store's nth change, just before it or before its reply."""

    def __init__(self, remote, step, takes_effect):
        self.remote, self.steps_left, self.takes_effect = remote, step, takes_effect
        self.lock = threading.Lock()
        self.struck = None

    def __call__(self, pid, start):
        self.pid = pid
        # A NameNode only redirects a CREATE, and the probes are a dozen steps that leave nothing.
        self.remote.add(self.meet, "PUT", "^(?!.*/probes/)(?!.*op=CREATE(?!.*data-node=))")
        self.remote.add(self.meet, "DELETE", "^(?!.*/probes/)")
        command = start()
        command.wait(DEADLINE)
        with self.lock:
            self.steps_left = 0
            self.remote.clear()
        return command

    def meet(self, exchange):
        with self.lock:
            self.steps_left -= 1
            if self.steps_left != 0:
                return exchange.forward()
            if self.takes_effect:
                exchange.forward()
            self.struck = f"{exchange.command} {exchange.path}"
            return kill(self.pid)


@pytest.mark.parametrize("work", Story.WORK)
@pytest.mark.parametrize("server", [S3, HDFS])
def test_a_crash_at_any_step_harms_no_acknowledged_version(
    request, make_home, make_project, server, work
):
    with Remote(request.getfixturevalue(server)) as remote:
        settings = remote.env if work == "replicate" else remote.settings
        new_story = partial(
            Story, make_home, make_project, settings, lambda: remote.url(uuid.uuid4().hex)
        )
        story, struck = new_story(), []
        # On HDFS a write is two steps, and to die after the first is to die before it takes effect.
        effects = (False, True) if remote.is_s3 else (True,)
        for step, takes_effect in ((n, e) for n in itertools.count(1) for e in effects):
            danger = KillAtStep(remote, step, takes_effect)
            done = story.live_through(work, danger)
            print(step, takes_effect, danger.struck)
            if danger.struck is None:
                break
            struck.append(danger.struck)
            # A new replica gets the whole log, so with one story the steps would never end.
            if work == "replicate":
                story.home.run("stop")
                story = new_story()
        story.check_promises()
    assert done
    for part in ("PUT .*/objects/", "PUT .*/log/", *["DELETE .*/objects/"] * (work == "gc")):
        assert sum(bool(re.match(part, line)) for line in struck) >= 2, part


def await_call(command):
    """Until the program has loaded and turns to the daemon, or has ended."""
    folder = Path(f"/proc/{command.pid}/fd")
    while command.poll() is None:
        with suppress(OSError):
            if any(os.readlink(fd).endswith("/socket") for fd in folder.iterdir()):
                return


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(10))
def test_a_crash_at_20_random_moments_harms_no_acknowledged_version(
    make_home, make_project, tmp_path, seed
):
    story = Story(make_home, make_project, {}, lambda: str(tmp_path / uuid.uuid4().hex))
    generator, seconds, cut_short = random.Random(seed), {}, 0

    def measure(pid, start):
        command = start()
        await_call(command)
        began = time.monotonic()
        select.select([command.stdout], [], [], DEADLINE)
        seconds[work] = time.monotonic() - began
        return command

    def strike(pid, start):
        command = start()
        await_call(command)
        select.select([command.stdout], [], [], generator.random() * seconds[work])
        kill(pid)
        return command

    for work in Story.WORK:
        assert story.live_through(work, measure)
    for work in generator.sample(Story.WORK * 5, 20):
        cut_short += not story.live_through(work, strike)
    story.check_promises()
    assert cut_short > 0
