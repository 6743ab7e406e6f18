"""The promises that hold on every engine. on_slurm.py and on_kubernetes.py import these tests, and
give them `cluster`, and `site`, whose homes have the executor 'big' on it."""

import signal
from concurrent.futures import ThreadPoolExecutor

from building import WRITE, model, spec
from harness import eventually, snapshot, write_tree

COPY = 'cat "$VERCD_IN_LOGS/$VERCD_ITEM" > "$VERCD_OUT/copy"'


class Site:
    """Homes on one store, and the jobs that they have caused."""

    def __init__(self, cluster, make_home, env, settings):
        self.cluster, self.make_home, self.env, self.settings = cluster, make_home, env, settings
        self.earlier = set(cluster.jobs())
        self.home = self.add_home()

    def add_home(self):
        home = self.make_home(**self.env, VERCD_CLAIM_TIMEOUT="4")
        self.configure(home)
        return home

    def configure(self, home, **changes):
        lines = [f"{key} = {value}" for key, value in (self.settings | changes).items()]
        write_tree(home.folder, {"config/config.ini": "\n".join(["[executor big]", *lines, ""])})

    def jobs(self):
        return sorted(set(self.cluster.jobs()) - self.earlier)

    def await_rest(self):
        eventually(lambda: not self.cluster.is_busy())

    def await_detail(self, text):
        eventually(lambda: any(text in build["detail"] for build in self.home.status()["builds"]))

    def files(self, ref):
        folder = self.home.folder / ref.replace("/", "-")
        self.home.run("export", ref, folder)
        return snapshot(folder)


def test_a_read_builds_in_a_job_that_holds_no_secret_and_expands_no_text(site, make_project):
    odd = "$(HOME) $$ %j %x 'q' \"d\" \\ `id`"
    recipe = {
        "run": """echo "key $KEY"; cd "$VERCD_OUT"; ln -s "$VERCD_IN_DATA/a" linked
            cat "$VERCD_IN_DATA/a" > read; echo -n "$VERCD_PARAM_P ${#KEY}" '$(HOME) $$' > text""",
        "inputs": {"data": "sources/s"},
        "params": {"p": odd},
        "pass_env": ["KEY"],
        "executor": "big",
    }
    project = make_project(spec({"sources/s": "data", "models/m": recipe}), {"data/a": "A"})
    site.home.register(project, env={"KEY": "hush-hush"})
    assert snapshot(site.home.mount() / "models/m/v1") == {
        b"linked": (False, b"A"),
        b"read": (False, b"A"),
        b"text": (False, f"{odd} 9 $(HOME) $$".encode()),
    }
    assert site.home.run("log", "models/m").stdout == "key ***\n"
    (job,) = site.jobs()
    described = site.cluster.describe(job)
    assert "models/m/v1" in described and "hush-hush" not in described


def test_two_askers_make_one_job_which_finishes_after_both_are_gone(site, make_project, gate):
    homes = [site.home, site.add_home()]
    homes[0].register(make_project(model(f"echo begun; {gate.hold}; {WRITE}", executor="big")))
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda home: home.run("build", "--yes", "--detach", "models/m"), homes))
    for home in homes:
        eventually(lambda home=home: "begun" in home.run("log", "models/m").stdout)
    assert len([job for job in site.jobs() if site.cluster.jobs()[job] != "CANCELLED"]) == 1
    homes[0].kill(signal.SIGKILL)
    homes[1].run("stop")
    gate.open()
    site.await_rest()
    assert (site.home.state("models/m"), gate.runs) == ("built", 1)


def test_abort_ends_a_running_job_and_a_failure_shows_its_log(site, make_project, gate):
    home = site.home
    home.register(make_project(model(f"{gate.hold}; echo no luck; exit 7", executor="big")))
    home.run("build", "--detach", "models/m")
    gate.await_runs()
    home.run("abort", "models/m")
    site.await_rest()
    assert home.state("models/m") == "aborted"
    gate.open()
    said = home.refuses("build", "models/m")
    assert "exited with status 7" in said and "no luck" in said
    assert home.state("models/m") == "failed"


def test_a_fault_on_the_node_is_quoted_and_the_next_try_gets_a_new_job(site, make_project, gate):
    tools = gate.folder / "tools"
    tools.write_text("one")
    site.home.register(make_project(model(WRITE, fingerprint=f"cat {tools}", executor="big")))
    tools.write_text("two")
    assert "prints 'two' here" in site.home.refuses("build", "models/m")
    assert site.home.state("models/m") == "registered"
    tools.write_text("one")
    site.home.run("build", "models/m")


def test_a_job_that_is_cancelled_fails_no_version(site, make_project, gate):
    site.home.register(make_project(model(gate.hold, executor="big")))
    site.home.run("build", "--detach", "models/m")
    gate.await_runs()
    site.cluster.cancel(*site.jobs())
    eventually(lambda: not site.home.status()["builds"])
    assert site.home.state("models/m") == "registered" and gate.runs == 1
    log = site.home.run("log", "models/m").stdout
    assert "was removed" in log or "CANCELLED" in log


def test_items_fan_out_and_one_new_item_makes_one_job(site, make_project, gate):
    site.configure(site.home, jobs=2)
    run = f"{gate.hold}; echo made; {COPY}"
    recipe = {"run": run, "inputs": {"logs": "sources/logs"}, "each": "logs", "executor": "big"}
    files = {f"logs/{name}": name.upper() for name in "abc"}
    project = make_project(spec({"sources/logs": "logs", "datasets/d": recipe}), files)
    site.home.register(project)
    site.home.run("build", "--detach", "datasets/d")
    gate.await_runs(2)
    site.home.run("stop")
    gate.open()
    site.await_rest()
    assert (site.home.state("datasets/d"), gate.runs, len(site.jobs())) == ("built", 3, 2)
    log = site.home.run("log", "datasets/d").stdout
    assert [log.count(f"[{name}] made") for name in "abc"] == [1, 1, 1]
    project.commit(files={"logs/d": "D"})
    site.home.register(project, "--build")
    assert (gate.runs, len(site.jobs())) == (4, 3)
    assert site.files("datasets/d") == {
        name.encode(): {b"copy": (False, name.upper().encode())} for name in "abcd"
    }
