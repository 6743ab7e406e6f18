"""Reading while the network, the cache or the store misbehaves: the right bytes, or EIO."""

import random
import shutil
import signal
import time
import uuid

import pytest
from building import PYTHON, WRITE, spec
from faulty import BYTES, is_asleep, new_tree, random_files, sums_of
from harness import DEADLINE, VERCD, eventually
from servers.relay import end_early, hang, reset_mid_body
from teamwork import add_files, read_all

BLOCK = 64 << 10
BLOCK_HEADER = 12
READ_DEADLINE = 30
# For so long after a wait in vain, the next reader of the same file is not made to wait again.
SHARED_FAILURE_SECONDS = 0.5


def publish(make_home, remote, **versions):
    """Adds datasets from a home of their own, so that no other has them in its cache."""
    writer = make_home(**remote.settings)
    for name, files in versions.items():
        add_files(writer, f"datasets/{name}", files)
    return writer


def remount(home):
    """Empties the kernel's caches and the daemon's memory."""
    home.run("stop")
    return home.mount()


def assert_eio(readers, since):
    for reader in readers:
        output, complaint = reader.communicate(timeout=since + READ_DEADLINE - time.monotonic())
        assert (output, "Input/output error" in complaint) == ("", True), (reader.args, complaint)


@pytest.mark.parametrize("kept", ["stored", "pinned"])
def test_16_readers_get_right_hashes_though_replies_break_off(make_home, remote, kept):
    files = random_files(40, 150_000) | random_files(3, 3_000_000)
    if kept == "stored":
        publish(make_home, remote, d=files)
    else:
        place = f"{uuid.uuid4().hex}/pinned"
        for name, data in files.items():
            remote.server.put(remote.server.url(f"{place}/{name}"), data)
        make_home(**remote.settings).add("datasets/d", remote.url(place))
    edge = BLOCK + BLOCK_HEADER if kept == "stored" else BLOCK
    rules = [
        remote.add(reset_mid_body(), "GET", BYTES, every=10),
        remote.add(end_early(edge), "GET", BYTES, every=10),
    ]
    home = make_home(**remote.settings)
    folder = home.mount("--cache-size", "4M") / "datasets/d/v1"
    orders = [random.Random(seed).sample(list(files), len(files)) for seed in range(16)]
    readers = [home.start("env", "-C", folder, "sha256sum", *order) for order in orders]
    for reader in readers:
        output, complaint = reader.communicate(timeout=DEADLINE)
        assert (set(output.splitlines()), complaint) == (sums_of(files), "")
    assert min(rule.hits for rule in rules) >= 5


def flip(path):
    data = bytearray(path.read_bytes())
    data[20::1000] = bytes(byte ^ 1 for byte in data[20::1000])
    path.write_bytes(data)


def flip_one_byte(path):
    data = path.read_bytes()
    path.write_bytes(data[:20] + bytes([data[20] ^ 1]) + data[21:])


def truncate(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def delete(path):
    path.unlink()


def test_harm_to_the_cache_or_to_its_index_never_reaches_the_first_read(make_home, remote):
    files = random_files(30, 20_000)
    publish(make_home, remote, d=files)
    home = make_home(**remote.settings)
    assert read_all(home.mount() / "datasets/d/v1") == files
    # A start moves what the index has logged into tables.
    remount(home)
    home.run("stop")
    for name in ("cache", "index"):
        shutil.copytree(home.folder / name, home.folder / f"whole-{name}")
    cases = [("cache/blocks/*", harm) for harm in (flip, truncate, delete)] + [
        ("index/**/*.sst", flip_one_byte),
        ("index/**/*.sst", truncate),
        ("index/**/*.sst", delete),
        ("index/**/MANIFEST-*", flip),
        ("index/**/MANIFEST-*", truncate),
        ("index/**/MANIFEST-*", delete),
        ("index/**/CURRENT", truncate),
        ("index/**/CURRENT", delete),
    ]
    for pattern, harm in cases:
        print(pattern, harm.__name__)
        for name in ("cache", "index"):
            shutil.rmtree(home.folder / name)
            shutil.copytree(home.folder / f"whole-{name}", home.folder / name)
        for path in home.folder.glob(pattern):
            harm(path)
        assert read_all(home.mount() / "datasets/d/v1") == files
        assert home.status()["cache"]["bytes_fetched"] > 0, "the harm went unnoticed"
        home.run("stop")


def test_a_crash_in_mid_fetch_leaves_nothing_wrong_in_the_cache(make_home, remote):
    files = random_files(1, 6_000_000)
    publish(make_home, remote, d=files)
    home = make_home(**remote.settings)
    path = home.mount() / "datasets/d/v1" / next(iter(files))
    path.stat()

    def crash(exchange):
        reset_mid_body()(exchange)
        home.kill()

    rule = remote.add(crash, "GET", BYTES, every=3, times=1)
    assert home.start("sha256sum", path).wait(DEADLINE) == 1
    eventually(lambda: home.daemon_pid() is None)
    assert rule.hits == 1
    assert read_all(home.mount() / "datasets/d/v1") == files


@pytest.mark.parametrize("outage", ["down", 403, 500])
def test_in_an_outage_the_cached_is_read_the_rest_is_eio_and_all_recovers(
    make_home, make_project, gate, remote, outage
):
    files = random_files(2, 300_000)
    cached, uncached = files
    writer = publish(make_home, remote, d=files, other={"file": b"other"})
    home = make_home(**remote.settings, VERCD_TRUST_STORE="1")
    recipes = {f"models/{name}": f"{gate.count}; {WRITE} # {name}" for name in ("a", "b", "c")}
    writer.register(make_project(spec(recipes)))
    writer.run("build", "models/a")
    (home.mount() / "datasets/d/v1" / cached).read_bytes()
    home.run("stop")
    # This home will take models/b for unbuilt.
    writer.run("build", "models/b")
    writer.run("stop")
    rule = remote.stop() if outage == "down" else remote.add(remote.error(outage))

    mount = home.mount()
    paths = [f"datasets/d/v1/{uncached}", "datasets/other/v1/file", "datasets/other/v1/absent"]
    paths += ["datasets/d/v2", "datasets/unknown", *(f"{model}/v1/file" for model in recipes)]
    started = time.monotonic()
    readers = [home.start("cat", mount / path) for path in paths]
    readers += [home.start("ls", mount / ref) for ref in ("datasets/other/v1", "models/b/v1")]
    assert (mount / "datasets/d/latest" / cached).read_bytes() == files[cached]
    assert_eio(readers, started)
    assert gate.runs == 2
    assert outage == "down" or rule.hits > 0

    remote.start() if outage == "down" else remote.clear()
    eventually(lambda: "store_error" not in home.status())
    time.sleep(SHARED_FAILURE_SECONDS)
    assert read_all(mount / "datasets/d/v1") == files
    assert read_all(mount / "datasets/other/v1") == {"file": b"other"}
    assert [read_all(mount / model / "v1") for model in recipes] == [{"file": b"done\n"}] * 3
    assert gate.runs == 3


# With MADV_RANDOM the reader itself asks for the page, where read() leaves that to read-ahead.
READ_MAPPED = """
import mmap, signal, sys
signal.signal(signal.SIGUSR1, lambda *_: None)
signal.signal(signal.SIGTERM, lambda *_: None)
with open(sys.argv[1], "rb") as file:
    pages = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
pages.madvise(mmap.MADV_RANDOM)
print("reading", file=sys.stderr, flush=True)
print(pages[0])
"""


def read_mapped(home, path):
    reader = home.start(PYTHON, "-c", READ_MAPPED, path)
    assert reader.stderr.readline() == "reading\n"
    return reader


def test_readers_of_a_silent_store_can_be_killed_and_other_signals_change_nothing(
    make_home, remote
):
    files = random_files(4, 300_000)
    publish(make_home, remote, d=files, a={"file": b"a"}, b={"file": b"b"})
    home = make_home(**remote.settings)
    datasets = home.mount() / "datasets"
    paths = [datasets / "d/v1" / name for name in files]
    paths[0].stat()
    released = []

    def hold(exchange):
        eventually(lambda: released)
        return exchange.forward()

    rule = remote.add(hold)
    survivor, mapper = read_mapped(home, paths[0]), read_mapped(home, paths[1])
    victims = [
        (mapper, signal.SIGKILL),
        (home.start("cat", paths[2]), signal.SIGTERM),
        (home.start("dd", "iflag=direct", "bs=256k", f"if={paths[3]}"), signal.SIGKILL),
        (home.start("cat", datasets / "a/v1/file"), signal.SIGKILL),
        (home.start("cat", datasets / "d/v2/file"), signal.SIGHUP),
        (home.start("ls", datasets / "b/v1"), signal.SIGTERM),
    ]
    eventually(lambda: rule.hits >= 7 and all(is_asleep(victim) for victim, _ in victims))
    survivor.send_signal(signal.SIGTERM)
    # The kernel reports only a reader's first signal.
    mapper.send_signal(signal.SIGUSR1)
    time.sleep(0.3)
    for victim, number in victims:
        victim.send_signal(number)
    assert [victim.wait(DEADLINE) for victim, _ in victims] == [-number for _, number in victims]
    # Had they ended only because the daemon gave up on the store, the survivor's read would fail.
    released.append(True)
    assert survivor.communicate(timeout=DEADLINE)[0] == f"{files[paths[0].name][0]}\n"
    assert read_all(datasets / "d/v1") == files
    assert read_all(datasets / "a/v1") | read_all(datasets / "b/v1") == {"file": b"b"}


def test_every_wait_for_a_silent_store_ends_by_its_deadline(make_home, make_project, gate, remote):
    """The waits run side by side, since each takes a whole deadline."""
    files = random_files(200, 70_000)
    cached, *uncached = files
    writer = publish(make_home, remote, d=files)
    home = make_home(**remote.settings)
    folder = home.mount() / "datasets/d/v1"
    (folder / cached).read_bytes()
    remount(home)
    builder = make_home(**remote.settings, VERCD_CLAIM_TIMEOUT="1")
    builder.register(make_project(spec({"models/m": f"{gate.hold}; {WRITE}"})))
    build = builder.start(VERCD, "build", "models/m")
    gate.await_runs()

    rule = remote.add(hang())
    gate.open()
    started = time.monotonic()
    add = writer.start(VERCD, "add", "datasets/new", new_tree(writer, {"file": "new"}))
    # Three times as many as the daemon has threads for, so most of them queue.
    readers = [home.start("cat", folder / name) for name in uncached[8:]]
    # The kernel lets those who want the same page or name ask only one after the other.
    for path in (folder / uncached[-1], folder.parent / "v2"):
        readers += [home.start("cat", path) for _ in range(20)]
    eventually(lambda: rule.hits > 10 and all(map(is_asleep, readers)))
    assert (folder / cached).read_bytes() == files[cached]
    assert all(reader.poll() is None for reader in readers)
    assert_eio(readers, started)
    for command in (add, build):
        assert "no answer in time" in command.communicate(timeout=DEADLINE)[1]
        assert command.returncode == 1

    remote.clear()
    builder.run("build", "models/m")
    assert (builder.states(), gate.runs) == ({"datasets/d/v1": "built", "models/m/v1": "built"}, 1)
