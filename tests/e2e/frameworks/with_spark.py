"""The extraction on a standalone Spark cluster, whose executors know only HDFS."""

import json
import os
import uuid
from contextlib import ExitStack

import pytest
from fleet import PATIENCE, Fleet, results_of, variables
from harness import run, write_tree
from servers.common import Daemon, free_port, request, wait_until_ready

QUICK_JAVA = "-XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData"
WORKERS = ("first", "second")


@pytest.fixture
def spark(tmp_path, hdfs):
    """A master and two workers. Gives the variables of a client."""
    port, page = free_port(), free_port()
    master = f"spark://127.0.0.1:{port}"
    settings = {
        "spark.master": master,
        "spark.ui.enabled": "false",
        "spark.local.dir": tmp_path / "spark/scratch",
        "spark.driver.extraJavaOptions": QUICK_JAVA,
        "spark.executor.extraJavaOptions": QUICK_JAVA,
        "spark.executor.memory": "512m",
        "spark.cores.max": 2,
        # Both workers get work.
        "spark.scheduler.minRegisteredResourcesRatio": 1,
        "spark.scheduler.maxRegisteredResourcesWaitingTime": f"{PATIENCE}s",
    }
    folder = write_tree(
        tmp_path / "spark",
        {
            "conf/spark-defaults.conf": "".join(f"{k} {v}\n" for k, v in settings.items()),
            "conf/spark-env.sh": "export SPARK_LOCAL_IP=127.0.0.1\n",
        },
    )
    client = {"SPARK_CONF_DIR": str(folder / "conf")}
    env = variables() | hdfs.env | client | {"SPARK_DAEMON_JAVA_OPTS": QUICK_JAVA}
    env["SPARK_HOME"] = run("find_spark_home.py", env=env).stdout.strip()

    def check_ready():
        if json.loads(request("GET", f"http://127.0.0.1:{page}/json/").body)["aliveworkers"] < 2:
            raise RuntimeError("a worker is missing")

    with ExitStack() as started:

        def start(name, role, *arguments):
            command = ["spark-class", f"org.apache.spark.deploy.{role}", "--host", "127.0.0.1"]
            daemon = Daemon([*command, *arguments], folder / f"{name}.log", env)
            started.callback(daemon.kill)
            return daemon

        daemons = [start("master", "master.Master", "--port", port, "--webui-port", page)]
        for name in WORKERS:
            options = ["--cores", 1, "--work-dir", folder / name, "--webui-port", free_port()]
            daemons.append(start(name, "worker.Worker", *options, master))
        wait_until_ready(check_ready, daemons, PATIENCE)
        yield client


@pytest.mark.xdist_group("spark")
def test_petastorm_and_pyarrow_start_one_spark_job_and_read_its_parquet(
    make_home, make_project, gate, hdfs, spark, tmp_path
):
    store = hdfs.url(uuid.uuid4().hex)
    home = make_home(**variables() | hdfs.env | spark, VERCD_STORE=store)
    fleet = Fleet(home, make_project, gate)
    frames = fleet.mount / "datasets/frames/v1"
    readers = [
        fleet.start("python3", "arrow_read.py", frames),
        fleet.start("python3", "petastorm_read.py", frames, environment="older"),
    ]
    fleet.release(*readers)
    try:
        for reader in readers:
            assert results_of(reader) == [fleet.totals(only_moving=True)]
    finally:
        print(home.run("log", "datasets/frames/v1").stdout[-8000:])

    assert set(os.listdir(frames)) == {"_SUCCESS"} | {f"drive={n:03}" for n in range(8)}
    assert hdfs.list(f"{store}/staging/runs") == []
    for name in WORKERS:
        (log,) = (tmp_path / "spark" / name).glob("app-*/*/stderr")
        assert f"Reading {store}/staging/" in log.read_text().replace("File path: ", "")
