"""Real frameworks as the first readers of a version."""

import json

import pytest
from fleet import PATIENCE, Fleet, output_of, results_of, variables
from harness import eventually
from servers.common import free_port, request


@pytest.fixture
def fleet(make_home, make_project, gate):
    return Fleet(make_home(**variables()), make_project, gate)


def get_json(server, url):
    """None while the server is starting, or has no such thing."""
    assert server.poll() is None, server.communicate()
    try:
        reply = request("GET", url)
    except ConnectionError:
        return None
    return json.loads(reply.body) if reply.status == 200 else None


def check_trained_together(first, second):
    assert sorted(first["drives"] + second["drives"]) == list(range(8))
    assert first["weights"] == second["weights"]
    speed, gap = first["weights"][0]
    assert speed > 0 > gap


def test_data_loader_reads_through_forked_workers(fleet):
    assert fleet.read("python3", "torch_loader.py", fleet.logs) == [fleet.totals()]


def test_two_processes_of_torchrun_share_one_build(fleet):
    launcher = ("torchrun", "--standalone", "--nproc-per-node", 2)
    check_trained_together(*fleet.read(*launcher, "torch_parallel.py", fleet.logs))


def test_two_processes_of_horovod_share_one_build(fleet):
    command = ("horovodrun", "-np", 2, "python3", "horovod_parallel.py", fleet.logs)
    check_trained_together(*fleet.read(*command, environment="older"))


def test_tf_data_reads_a_pattern(fleet):
    assert fleet.read("python3", "tf_data.py", fleet.logs) == [fleet.totals()]


def test_hugging_face_datasets_reads_latest_and_follows_it_past_its_own_cache(fleet):
    command = ("python3", "hf_datasets.py", fleet.logs)
    assert fleet.read(*command) == [fleet.totals()]
    fleet.project.commit(fleet.recipes.replace("drives: 8", "drives: 9"))
    fleet.home.register(fleet.project)
    assert results_of(fleet.start(*command)) == [fleet.totals(drives=9)]


def test_safetensors_maps_an_unbuilt_model_and_onnx_runtime_predicts_from_its_release(fleet):
    (weights,) = fleet.read("python3", "safetensors_load.py", fleet.mount / "models/brake/v1")
    speed, gap = weights["weight"]
    assert speed / -gap == pytest.approx(2, rel=0.25)

    fleet.home.run("validate", "models/brake", timeout=PATIENCE)
    fleet.home.run("promote", "models/brake", "car/brake", "1.0")
    command = ("python3", "onnx_predict.py", fleet.mount / "production/car/brake/latest")
    assert output_of(fleet.start(*command, 30, 10)) == "brake\n"
    assert output_of(fleet.start(*command, 5, 70)) == "drive on\n"


def test_tensorboard_on_live_follows_the_training(fleet):
    fleet.home.register(fleet.project, "--set", "models/brake:epochs=100000000")
    port = free_port()
    live = fleet.mount / "meta/models/brake/v2/live"
    board = fleet.start(
        *("tensorboard", "--logdir", live, "--host", "127.0.0.1", "--port", port),
        *("--reload_interval", 1),
    )
    site = f"http://127.0.0.1:{port}/data"
    eventually(lambda: get_json(board, f"{site}/environment"), PATIENCE)
    assert set(fleet.home.states().values()) == {"registered"}

    def last_step():
        points = get_json(board, f"{site}/plugin/scalars/scalars?run=events&tag=loss")
        return points[-1][1] if points else 0

    fleet.gate.open()
    fleet.home.run("build", "models/brake/v2", "--detach")
    first = eventually(last_step, PATIENCE)
    eventually(lambda: last_step() > first, PATIENCE)
    assert fleet.home.state("models/brake/v2") == "building"
    fleet.home.run("abort", "models/brake/v2")
    board.terminate()
    board.communicate()


def test_jupyter_passes_unbuilt_versions_and_builds_only_one_that_is_opened(fleet):
    port = free_port()
    server = fleet.start(
        *("jupyter", "server", "--allow-root", "--ip=127.0.0.1", f"--port={port}"),
        *(f"--ServerApp.root_dir={fleet.mount}", "--IdentityProvider.token=test"),
    )

    def browse(path):
        """As the file browser asks when a folder is opened."""
        url = f"http://127.0.0.1:{port}/api/contents/{path}?content=1&token=test"
        listing = eventually(lambda: get_json(server, url), PATIENCE)
        return {entry["name"]: entry["type"] for entry in listing["content"]}

    fleet.gate.open()
    assert {"datasets", "models", "meta"} <= set(browse(""))
    assert set(browse("datasets")) == {"logs", "frames"}
    for artifact in ("datasets/logs", "datasets/frames", "models/brake"):
        assert browse(artifact) == {"v1": "directory", "latest": "directory"}
        assert "state" in browse(f"meta/{artifact}/v1")
    assert set(fleet.home.states().values()) == {"registered"}
    assert fleet.gate.runs == 0

    assert len(browse("datasets/logs/v1")) == 8
    assert fleet.home.state("models/brake") == "registered"
