"""Builds in real pods, on a store in MinIO: make test-k8s."""

import json
import uuid

import pytest
from any_engine import *
from any_engine import Site
from building import WRITE, model
from harness import VERCD, eventually
from kubernetes import IMAGE, Kubernetes


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with Kubernetes(tmp_path_factory.mktemp("kubernetes")) as kubernetes:
        yield kubernetes


@pytest.fixture
def site(cluster, minio, make_home, gate, tmp_path):
    """Of the machine, its pods see only the folder of the test's gate."""
    pod = {
        "hostNetwork": True,
        "containers": [
            {
                "imagePullPolicy": "Never",
                "volumeMounts": [{"name": "gate", "mountPath": str(gate.folder)}],
                "env": [{"name": "AWS_EC2_METADATA_DISABLED", "value": "true"}],
            }
        ],
        "volumes": [{"name": "gate", "hostPath": {"path": str(gate.folder)}}],
    }
    (tmp_path / "pod.json").write_text(json.dumps(pod))
    settings = {
        "type": "kubernetes",
        "image": IMAGE,
        "pod": tmp_path / "pod.json",
        "options": f"--kubeconfig {cluster.env['KUBECONFIG']}",
        "pass-env": "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY",
    }
    env = minio.env | {"PATH": cluster.env["PATH"], "VERCD_STORE": minio.url(uuid.uuid4().hex)}
    return Site(cluster, make_home, env, settings)


@pytest.mark.parametrize(
    "keys, reason, asked",
    [
        ({"image": "localhost/absent:1"}, "ErrImageNeverPull", {}),
        (
            {"resources": {"cpus": 900.5, "memory": "1G", "gpus": 2}},
            "Insufficient cpu",
            {
                "requests": {"cpu": "900500m", "memory": str(2**30), "nvidia.com/gpu": "2"},
                "limits": {"nvidia.com/gpu": "2"},
            },
        ),
    ],
    ids=["image", "resources"],
)
def test_a_pending_pod_shows_its_reason_and_abort_leaves_nothing(
    site, make_project, minio, keys, reason, asked
):
    site.home.register(make_project(model(WRITE, executor="big", **keys)))
    site.home.run("build", "--detach", "models/m")
    site.await_detail(reason)
    (job,) = site.jobs()
    described = site.cluster.describe(job)
    assert json.loads(described)["items"][1]["spec"]["containers"][0]["resources"] == asked
    assert minio.env["AWS_SECRET_ACCESS_KEY"] not in described
    site.home.run("abort", "models/m")
    eventually(lambda: job not in site.cluster.kubectl("get", "jobs,pods,secrets"))


def test_a_lost_pod_is_replaced_and_runs_in_the_image(site, make_project, gate):
    run = f'{gate.hold}; cat /only-in-the-image > "$VERCD_OUT/file"'
    site.home.register(make_project(model(run, executor="big", image=IMAGE)))
    build = site.home.start(VERCD, "build", "models/m")
    gate.await_runs()
    # The node reports a pod some time after it has started.
    (pod,) = eventually(
        lambda: [pod for pod in site.cluster.list("pods") if pod["status"]["phase"] == "Running"]
    )
    container = pod["status"]["containerStatuses"][0]["containerID"].rpartition("/")[2]
    site.cluster.ctr("tasks", "kill", "--signal=KILL", container)
    gate.await_runs(2)
    gate.open()
    assert build.wait(60) == 0, build.stderr.read()
    assert site.files("models/m") == {b"file": (False, b"image\n")} and len(site.jobs()) == 1


def test_a_store_that_the_pod_cannot_see_is_named(site, make_project, tmp_path):
    site.env["VERCD_STORE"] = str(tmp_path / "store")
    home = site.add_home()
    home.register(make_project(model(WRITE, executor="big")))
    assert f"does not see the store at {tmp_path}/store" in home.refuses("build", "models/m")
