"""Recipes with `urls`. Their commands say what they were given and wait, and the test plays the
cluster: it reads and writes those URLs through a client of its own."""

import json
import os
import time
import uuid
from types import SimpleNamespace

import pytest
from building import files_holding, model, spec
from harness import VERCD, eventually, snapshot, write_tree
from servers.common import free_port, split_store_url
from teamwork import FILES, HDFS, S3, Place, add_files, new_place, read_all

DATA = {"data": "datasets/d"}
HARMS = ("changed", "added", "removed", "unfinished")
on_s3 = pytest.mark.parametrize("store", [S3], indirect=True)
on_hdfs = pytest.mark.parametrize("store", [HDFS], indirect=True)
on_both = pytest.mark.parametrize("store", [S3, HDFS], indirect=True)


@pytest.fixture
def store(request):
    return new_place(request, request.param)


@pytest.fixture
def home(make_home, store):
    return make_home(**store.env, VERCD_STORE=store.url, VERCD_CLAIM_TIMEOUT="6s")


class Cluster:
    def __init__(self, folder, store):
        self.folder, self.store, self.seen = folder, store, set()
        folder.mkdir()
        self.command = (
            f'job=$(mktemp -d {folder}/XXXXXX); env > "$job/part"; mv "$job/part" "$job/env"; '
            'until test -s "$job/status"; do sleep 0.05; done; exit "$(cat "$job/status")"'
        )

    def next_job(self):
        path = eventually(lambda: set(self.folder.glob("*/env")) - self.seen).pop()
        self.seen.add(path)
        env = dict(line.split("=", 1) for line in path.read_text().splitlines())
        data, out = (
            Place(env[name], {}, self.store.server) for name in ("VERCD_IN_DATA", "VERCD_OUT")
        )

        def end(files=None, status=0):
            out.fill(files or {})
            (path.parent / "status").write_text(str(status))

        return SimpleNamespace(env=env, data=data, out=out, end=end)


@pytest.fixture
def cluster(tmp_path, store):
    return Cluster(tmp_path / "jobs", store)


@pytest.fixture
def register(home, make_project, cluster):
    """register(**keys) makes another version of models/m, which shares no result."""
    project = make_project("")

    def make(**keys):
        usual = {"urls": True, "inputs": DATA, "params": {"id": uuid.uuid4().hex}}
        project.commit(model(cluster.command, **usual | keys))
        return home.register(project)[0]

    make.project = project
    return make


def begin(home, *arguments, **options):
    return home.start(VERCD, *arguments, **options)


def finish(process, status=0):
    output, errors = process.communicate(timeout=60)
    assert process.returncode == status, output + errors
    return output + errors


def build(home, cluster, ref):
    """Builds ref, and returns its job with what that could read."""
    process = begin(home, "build", ref)
    job = cluster.next_job()
    job.read = job.data.contents()
    job.end({"result": b"done"})
    finish(process)
    return job


def staged(store, folder=""):
    return store.server.list(f"{store.url}/staging/{folder}")


@on_both
def test_inputs_are_plain_files_and_what_is_staged_becomes_the_version(
    home, store, cluster, register, tmp_path
):
    folder = write_tree(tmp_path / "data", FILES)
    (folder / "link").symlink_to("a.txt")
    home.add("datasets/d", folder)
    process = begin(home, "build", register(outputs=["_SUCCESS"]))
    job = cluster.next_job()
    assert job.data.contents() == FILES | {"link": FILES["a.txt"]}
    output = {"_SUCCESS": b"", "day=1/ü x.parquet": os.urandom(100_000)}
    job.end(output)
    finish(process)
    assert read_all(home.mount() / "models/m/v1") == output
    assert staged(store, "runs") == []


@on_s3
def test_folder_markers_become_folders_and_are_removed(home, store, cluster, register):
    add_files(home)
    process = begin(home, "build", register())
    cluster.next_job().end({"full/": b"", "full/file": b"x", "empty/": b""})
    finish(process)
    assert snapshot(home.mount() / "models/m/v1") == {
        b"full": {b"file": (False, b"x")},
        b"empty": {},
    }
    assert staged(store, "runs") == []


@on_both
def test_builds_at_once_and_later_share_one_copy_of_a_tree(home, store, cluster, register):
    add_files(home)
    add_files(home, "datasets/same")
    home.run("stop")
    home.env["VERCD_JOBS"] = "3"
    process = begin(home, "build", register(), register(), register())
    jobs = [cluster.next_job() for _ in range(3)]
    for job in jobs:
        assert job.data.contents() == FILES
        job.end({"result": b"done"})
    finish(process)
    jobs.append(build(home, cluster, register(inputs={"data": "datasets/same"})))
    assert len({job.data.url for job in jobs}) == 1
    assert len({job.out.url for job in jobs}) == 4
    assert sum(key.endswith("a.txt") for key in staged(store)) == 1


@pytest.mark.parametrize(
    ("store", "harm"),
    [pytest.param("minio", harm, marks=S3.marks) for harm in HARMS]
    + [pytest.param("hdfs", "changed", marks=HDFS.marks)],
    indirect=["store"],
)
def test_a_copy_that_is_not_right_is_not_used(home, store, cluster, register, harm):
    add_files(home)
    copy = build(home, cluster, register()).data
    if harm in ("changed", "added"):
        copy.fill({"a.txt" if harm == "changed" else "extra": b"ALPHA\n"})
    else:
        store.server.delete(f"{copy.url}/a.txt")
    if harm == "unfinished":
        store.server.delete(copy.url.removesuffix("files") + "whole")
    assert build(home, cluster, register()).read == FILES


@on_both
def test_a_pinned_source_is_read_in_place_only_while_it_is_as_pinned(
    home, store, cluster, register
):
    source = Place(f"{store.url}-logs", {}, store.server)
    home.add("sources/s", source.fill(FILES))
    inputs = {"data": "sources/s"}
    assert build(home, cluster, register(inputs=inputs)).data.url == source.url
    assert staged(store) == []

    process = begin(home, "build", register(inputs=inputs))
    job = cluster.next_job()
    source.fill({"arrived": b"later"})
    job.end({"result": b"from too much"})
    job = cluster.next_job()
    assert job.data.contents() == FILES
    job.end({"result": b"right"})
    finish(process)
    assert read_all(home.mount() / "models/m/v2") == {"result": b"right"}
    assert build(home, cluster, register(inputs=inputs)).read == FILES


@on_s3
def test_a_command_that_writes_to_its_input_gets_nothing_published(home, cluster, register):
    add_files(home)
    process = begin(home, "build", register())
    for _ in range(2):
        job = cluster.next_job()
        assert job.data.contents() == FILES
        job.data.fill({"index": b"mine"})
        job.end({"result": b"done"})
    assert f"the files in {job.data.url} changed" in finish(process, 1)
    assert home.state("models/m") == "registered"


@on_both
def test_nothing_of_a_failed_attempt_gets_into_the_next(home, store, cluster, register):
    add_files(home)
    process = begin(home, "build", register(retries=1))
    failed = cluster.next_job()
    failed.end({"part-0": b"half"}, status=1)
    job = cluster.next_job()
    assert failed.out.contents() == job.out.contents() == {}
    failed.out.fill({"part-1": b"from an executor that lingers"})
    job.end({"part-2": b"whole"})
    finish(process)
    assert read_all(home.mount() / "models/m/v1") == {"part-2": b"whole"}


@on_s3
def test_output_that_is_being_cleared_is_not_published_in_part(home, store, cluster, register):
    add_files(home)
    process = begin(home, "build", register())
    job = cluster.next_job()
    store.server.delete(job.out.url.removesuffix("out") + "started")
    job.end({"part-1": b"the rest"})
    cluster.next_job().end({"part-0": b"all", "part-1": b"of it"})
    finish(process)
    assert len(read_all(home.mount() / "models/m/v1")) == 2


@on_s3
def test_each_run_is_given_its_item_alone(home, cluster, register):
    add_files(home, files={"one/a": b"1", "two": b"2"})
    process = begin(home, "build", register(each="data"))
    for _ in range(2):
        job = cluster.next_job()
        read = job.data.contents()
        assert read == {"one": {"one/a": b"1"}, "two": {"two": b"2"}}[job.env["VERCD_ITEM"]]
        job.end({"result": read.popitem()[1]})
    finish(process)
    assert read_all(home.mount() / "models/m/v1") == {"one/result": b"1", "two/result": b"2"}


@on_s3
def test_an_item_cannot_take_in_another_through_a_link(home, register, tmp_path):
    folder = write_tree(tmp_path / "data", {"one/a": b"1", "two/b": b"2"})
    (folder / "one/link").symlink_to("../two/b")
    (folder / "two/link").symlink_to("../one/a")
    home.add("datasets/d", folder)
    assert "/link leads out" in home.refuses("build", register(each="data"))


@on_s3
def test_validate_reproduce_and_shell_get_urls_too(home, store, cluster, register):
    add_files(home)
    ref = register(validate=cluster.command)
    build(home, cluster, ref)

    process = begin(home, "validate", ref)
    job = cluster.next_job()
    assert (job.data.contents(), job.out.contents()) == (FILES, {"result": b"done"})
    job.end()
    finish(process)

    for result, status in ((b"done", 0), (b"other", 1)):
        process = begin(home, "reproduce", ref)
        cluster.next_job().end({"result": result})
        finish(process, status)

    process = begin(home, "shell", ref, "-c", cluster.command, cwd=register.project.folder)
    job = cluster.next_job()
    assert (job.data.contents(), job.out.contents()) == (FILES, {})
    job.end({"result": b"a try"})
    finish(process)
    eventually(lambda: staged(store, "runs") == [])


@on_s3
def test_keys_reach_the_command_only_through_pass_env(home, store, cluster, register):
    add_files(home)
    secret = store.env["AWS_SECRET_ACCESS_KEY"]
    env = build(home, cluster, register()).env
    assert not [name for name in env if name.startswith("AWS_") or secret in env[name]]
    assert files_holding(cluster.folder, secret) == []
    env = build(home, cluster, register(pass_env=["AWS_SECRET_ACCESS_KEY"])).env
    assert env["AWS_SECRET_ACCESS_KEY"] == secret


@on_s3
def test_a_command_that_takes_the_url_for_a_path_fails(home, make_project):
    run = 'mkdir -p "$VERCD_OUT"; echo done > "$VERCD_OUT/file"'
    home.register(make_project(model(run, urls=True)))
    assert "that is a URL, not a path" in home.refuses("build", "models/m")


@on_hdfs
def test_urls_name_no_user_and_only_the_name_node_that_answers(home, store, cluster, register):
    stopped = f"{store.env['HADOOP_USER_NAME']}@localhost:{free_port()},"
    home.env["VERCD_STORE"] = store.url.replace("://", f"://{stopped}")
    add_files(home)
    job = build(home, cluster, register())
    assert job.data.url.startswith(store.url) and job.out.url.startswith(store.url)


def test_a_store_in_a_folder_is_refused(make_home, make_project):
    home = make_home()
    home.register(make_project(spec({"models/m": {"run": "true", "urls": True}})))
    assert "needs a store in S3 or HDFS" in home.refuses("build", "models/m")
    assert home.state("models/m") == "registered"


def grow_old(store, keys):
    """Moves the times of staged files back by two days."""
    time_then = int(time.time() - 2 * 86400) * 1000
    for key in keys:
        path = f"{split_store_url(store.url)[1]}/staging/{key}"
        store.server.call("PUT", path, "SETTIMES", modificationtime=time_then)


@on_hdfs
def test_gc_clears_what_a_crash_left_and_spares_what_is_in_use(home, store, cluster, register):
    add_files(home)
    begin(home, "build", register())
    crashed = cluster.next_job()
    crashed.out.fill({"deep/part-0": b"half"})
    home.kill()

    process = begin(home, "build", "models/m")
    job = cluster.next_job()
    job.out.fill({"part-0": b"early"})
    home.run("gc", "--min-age", "0")
    assert crashed.out.contents()

    # Another time would make the input count as changed.
    grow_old(store, [key for key in staged(store) if "/files/" not in key])

    def has_beaten(place):
        path = split_store_url(place.url)[1].rpartition("/")[0] + "/alive"
        status = json.loads(store.server.call("GET", path, "GETFILESTATUS").body)
        return status["FileStatus"]["modificationTime"] / 1000 > time.time() - 3600

    eventually(lambda: has_beaten(job.out) and has_beaten(job.data))
    home.run("gc")
    assert crashed.out.contents() == {}
    assert job.data.contents() == FILES
    job.end({"part-1": b"late"})
    finish(process)
    assert read_all(home.mount() / "models/m/v1") == {"part-0": b"early", "part-1": b"late"}

    grow_old(store, staged(store))
    assert home.json("gc", "--dry-run")["freed"] > 200_000
    assert job.data.contents() == FILES
    assert home.json("gc")["freed"] > 200_000
    listing = store.server.call("GET", f"{split_store_url(store.url)[1]}/staging", "LISTSTATUS")
    assert json.loads(listing.body)["FileStatuses"]["FileStatus"] == []


@on_s3
def test_gc_removes_the_copy_of_a_deleted_version_at_once(home, store, cluster, register):
    add_files(home)
    copy = build(home, cluster, register()).data
    home.run("gc")
    assert copy.contents() == FILES
    home.run("delete", "models/m/v1", "datasets/d/v1")
    home.run("gc")
    assert staged(store) == []
