"""The Python package, as pip installed it."""

import math
import os
import pickle
import pty
import sys
from contextlib import suppress
from importlib import metadata

import fsspec
import pandas
import pytest
import vercd
from harness import VERCD, run, write_tree
from servers.common import REPOSITORY
from serving import make_certificate, serve, token_of

RECIPES = """
datasets:
  table:
    run: printf 'a,b\\n1,2\\n' >$VERCD_OUT/rows.csv
models:
  m:
    run: echo $VERCD_PARAM_LR >$VERCD_OUT/weights
    params: {lr: 0.1}
    inputs: {data: datasets/table}
    validate: grep -q 0.1 $VERCD_OUT/weights
metrics:
  score:
    run: sh score.sh >$VERCD_OUT/metrics.json
    inputs: {model: models/m}
"""
SCORE = """echo '{"state": 7, "loss": NaN, "accuracy":' $(cat $VERCD_IN_MODEL/weights) '}'"""


@pytest.fixture(autouse=True)
def as_user(home, monkeypatch):
    home.env["PATH"] += f":{VERCD.parent}"
    for name in os.environ.keys() - {"PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    for name, value in home.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(home.folder)


@pytest.fixture
def project(make_project):
    return make_project(RECIPES, {"score.sh": SCORE})


@pytest.fixture
def laptop(home, tmp_path):
    """The options of a machine that has nothing but a read-only token."""
    certificate, flags = make_certificate(tmp_path / "tls")
    url = serve(home, *flags).url
    return {"endpoint_url": url, "token": token_of(home, "read"), "ca_file": str(certificate)}


def test_it_is_typed_and_needs_only_the_standard_library():
    assert "vercd/py.typed" in map(str, metadata.files("vercd"))
    assert all("extra ==" in need for need in metadata.requires("vercd"))
    assert run(VERCD, "--version").stdout.split()[-1] == metadata.version("vercd")
    run(sys.executable, "-S", "-B", "-c", "import vercd", cwd=REPOSITORY / "python")


def test_path_starts_the_daemon_builds_mounts_and_keeps_to_one_version(home, project):
    assert all(version.info["new"] for version in vercd.register(folder=project.folder))
    assert {version.state for version in vercd.versions()} == {"registered"}
    folder = vercd.path("models/m")
    assert folder == home.mountpoint / "models/m/v1"
    project.commit(RECIPES.replace("lr: 0.1", "lr: 0.2"))
    vercd.register(folder=project.folder)
    assert vercd.path("models/m/latest/weights").read_text() == "0.2\n"
    assert (folder / "weights").read_text() == "0.1\n"
    home.run("stop")
    assert vercd.path(vercd.show("models/m/v1")) == folder


def test_a_failure_raises_with_the_end_of_the_failed_inputs_log(make_project, gate):
    noisy = f"{gate.count}; seq 500; printf 'out of \\033[2J memory'; exit 3"
    recipes = f"datasets:\n  d:\n    run: {noisy}\nmodels:\n  m:\n    run: x\n    inputs: {{d: datasets/d}}"
    vercd.register(folder=make_project(recipes).folder)
    for _ in range(2):
        with pytest.raises(vercd.BuildFailed, match=r"500\nout of \\x1b\[2J memory") as caught:
            vercd.path("models/m")
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.ref, error.code, gate.runs) == ("datasets/d/v1", "build_failed", 1)
    assert "\n499\n" in error.log and "\n100\n" not in error.log


def test_a_terminal_gets_a_bar_and_a_pipe_nothing(home, make_project, gate):
    vercd.register(
        folder=make_project(f"models:\n  m:\n    run: {gate.hold}; touch $VERCD_OUT/x").folder
    )
    command = (sys.executable, "-c", "import vercd; print(vercd.path('models/m'))")
    screen, terminal = pty.openpty()
    shown, piped = home.start(*command, stderr=terminal), home.start(*command)
    os.close(terminal)
    seen = b""
    while b"] 0/1 versions - Building models/m/v1" not in seen:
        seen += os.read(screen, 4096)
    gate.open()
    with suppress(OSError):
        while True:
            seen += os.read(screen, 4096)
    os.close(screen)
    assert b"\r\x1b[Kbuilt models/m/v1" in seen
    assert shown.stdout.read() == f"{home.mountpoint}/models/m/v1\n"
    assert piped.communicate() == (f"{home.mountpoint}/models/m/v1\n", "")


FORKS = """
import multiprocessing, threading, fsspec, vercd

files = fsspec.filesystem("vercd")
opened = files.open("sources/s/v1/numbers", block_size=8)
opened.read(1)

def work(number):
    opened.seek(4 * number)
    assert int(opened.read(4)) == number
    return vercd.path("models/m/v1/x").read_text()

waiter = threading.Thread(target=vercd.path, args=["models/m"])
waiter.start()
while vercd.show("models/m").state != "building":
    pass
with multiprocessing.get_context("fork").Pool(4) as pool:
    results = pool.map_async(work, range(40))
    print("forked", flush=True)
    assert results.get() == ["x\\n"] * 40
    try:
        pool.apply(vercd.show, ["models/none"])
    except vercd.NotFound as error:
        print(error.code)
waiter.join()
print(vercd.show("models/m").state)
"""


def test_workers_forked_in_the_middle_of_a_call_share_one_build(home, make_project, gate, tmp_path):
    numbers = "".join(f"{number:04}" for number in range(40))
    vercd.add("sources/s", write_tree(tmp_path / "data", {"numbers": numbers}))
    recipes = f"models:\n  m:\n    run: {gate.hold}; echo x >$VERCD_OUT/x"
    vercd.register(folder=make_project(recipes).folder)
    program = home.start(sys.executable, "-c", FORKS)
    assert program.stdout.readline() == "forked\n", program.stderr.read()
    gate.open()
    assert program.communicate(timeout=120) == ("not_found\nbuilt\n", "")
    assert gate.runs == 1


def test_compare_gives_a_frame_of_numbers(project):
    vercd.register(folder=project.folder)
    vercd.register(folder=project.folder, set={"models/m:lr": [0.5, 0.25]})
    vercd.build("metrics/score/v1", "metrics/score/v2")
    with pytest.warns(UserWarning, match="not built"):
        assert len(vercd.compare("metrics/score")) == 2
    refs = vercd.versions("metrics/score")
    with pytest.warns(UserWarning, match="v3 is not built"):
        frame = vercd.compare(*refs, baseline="metrics/score/v1").sort_index()
    assert list(frame.index) == [f"metrics/score/v{number}" for number in (1, 2, 3)]
    assert list(frame["state"]) == ["built", "built", "registered"]
    assert list(frame["params.lr"]) == [0.1, 0.5, 0.25]
    assert list(frame["accuracy"][:2]) == [0.1, 0.5] and math.isnan(frame["accuracy"].iloc[2])
    assert frame["change.accuracy"].iloc[1] == pytest.approx(0.4)
    assert frame["metrics.state"].iloc[0] == 7 and frame["loss"].dtype == float


def test_lineage_goes_both_ways(project):
    vercd.register(folder=project.folder)
    assert vercd.lineage("models/m").inputs == {
        "models/m/v1": {"data": "datasets/table/v1"},
        "datasets/table/v1": {},
    }
    assert "metrics/score/v1" in vercd.lineage("datasets/table", downstream=True).inputs


def test_a_model_is_validated_and_promoted(project):
    vercd.register(folder=project.folder)
    vercd.register(folder=project.folder, set={"models/m:lr": 0.5})
    assert not vercd.validate("models/m/v2")
    with pytest.raises(vercd.Error):
        vercd.promote("models/m/v2", "shop/m", "1.0")
    verdict = vercd.validate("models/m")
    assert verdict and verdict.ref == "models/m/v1" and ">passed<" in verdict._repr_html_()
    release = vercd.promote("models/m", "shop/m", "1.10")
    assert release.ref == "production/shop/m/1.10"
    assert vercd.path("production/shop/m/latest/weights").read_text() == "0.1\n"
    assert fsspec.filesystem("vercd").cat("production/shop/m/1.10/weights") == b"0.1\n"
    assert vercd.tag("models/m", "best").tags == ("best",)


def test_text_from_the_store_stays_text_in_a_notebook(tmp_path):
    source = write_tree(tmp_path / "data", {"f": "x"})
    version = vercd.add("sources/s", source, description="<img src=x>")
    version = vercd.annotate(version, {"note": "<script>"})
    drawn = version._repr_html_()
    assert "&lt;img src=x&gt;" in drawn and "note = &lt;script&gt;" in drawn
    assert ">sources/s/v1<" in vercd.versions("sources")._repr_html_()


def test_someone_elses_recipe_needs_a_yes(home, make_home, project):
    make_home(VERCD_STORE=str(home.store)).register(project)
    with pytest.raises(vercd.Untrusted, match="yes=True"):
        vercd.path("datasets/table")
    assert vercd.build("datasets/table", yes=True)[0].state == "built"


def test_mistakes_are_named(monkeypatch, tmp_path):
    with pytest.raises(vercd.NotFound):
        vercd.show("models/none")
    for text in ("", "images", "status/x", "models//v1", "models/m/v1/log"):
        with pytest.raises(vercd.Error, match="is no REF"):
            vercd.show(text)
    monkeypatch.setenv("VERCD_STORE", str(tmp_path / "another"))
    with pytest.raises(vercd.Error, match="vercd stop"):
        vercd.versions()


def test_a_recipe_finds_its_inputs_params_and_output(make_project, tmp_path):
    script = """
import vercd
from vercd import recipe
assert recipe.inputs() == {"raw_data": recipe.input("raw-data")}
assert recipe.params() == {"lr": "1e-3", "deep": "no"}
found = [recipe.param("lr", float), recipe.param("deep", bool)]
for mistake in (lambda: recipe.param("lr", int), lambda: recipe.input("x"), vercd.versions):
    try:
        mistake()
    except vercd.Error as error:
        found.append(error.code)
(recipe.output() / "x").write_text(f"{found} {(recipe.input('raw-data') / 'f').read_text()}")
"""
    vercd.add("sources/s", write_tree(tmp_path / "data", {"f": "raw"}))
    recipes = f"""
        models:
          m:
            run: {sys.executable} train.py
            params: {{lr: 1e-3, deep: no}}
            inputs: {{raw-data: sources/s}}
    """
    vercd.register(folder=make_project(recipes, {"train.py": script}).folder)
    found = vercd.path("models/m/v1/x").read_text()
    assert found == "[0.001, False, 'invalid', 'usage', 'usage'] raw"
    with pytest.raises(vercd.Error, match="not a build"):
        vercd.recipe.output()


def test_pandas_reads_a_version_over_tls_with_no_mount(home, laptop, tmp_path):
    rows = pandas.DataFrame({"number": range(3000), "part": ["a", "b", "c"] * 1000})
    folder = write_tree(tmp_path / "data", {"my rows.csv": rows.to_csv(index=False)})
    rows.to_parquet(folder / "split", partition_cols=["part"])
    home.add("datasets/d", folder)
    csv = pandas.read_csv("vercd://datasets/d/latest/my rows.csv", storage_options=laptop)
    assert csv.equals(rows)
    parts = pandas.read_parquet("vercd://datasets/d/v1/split", storage_options=laptop)
    assert sorted(parts["number"]) == list(range(3000)) and set(parts["part"]) == set("abc")
    with pytest.raises(FileNotFoundError):
        pandas.read_csv("vercd://datasets/d/v1/none.csv", storage_options=laptop)
    with pytest.raises(PermissionError):
        rows.to_csv("vercd://datasets/d/v1/new.csv", storage_options=laptop)
    assert home.status()["mount"] is None


def test_a_file_system_keeps_to_the_version_that_it_first_saw(home, tmp_path, monkeypatch):
    monkeypatch.setattr("vercd.filesystem.PAGE", 2)
    names = ["a", "b/c", "d", "e", os.fsdecode(b"\xff")]
    home.add("sources/s", write_tree(tmp_path / "data", dict.fromkeys(names, "old")))
    files = fsspec.filesystem("vercd")
    paths = files.find("sources/s/latest")
    assert paths == [f"sources/s/latest/{name}" for name in names]
    home.add("sources/s", write_tree(tmp_path / "data", dict.fromkeys(names, "new")))
    assert set(pickle.loads(pickle.dumps(files)).cat(paths).values()) == {b"old"}
    assert fsspec.filesystem("vercd").cat_file(paths[-1], 1, 99) == b"ew"
    assert files.ls("sources/s", detail=False) == ["sources/s/v1", "sources/s/v2"]
    assert files.glob("sources/s/v2/*/c") == ["sources/s/v2/b/c"]


def test_a_walk_follows_symlinks_but_not_in_a_circle(home, tmp_path):
    folder = write_tree(tmp_path / "data", {"all/f": "x", "train/g": "y"})
    for link, target in {"train/part": "../all", "all/back": "../train", "train/h": "g"}.items():
        (folder / link).symlink_to(target)
    home.add("sources/s", folder)
    found = fsspec.filesystem("vercd").find("sources/s/v1/train", detail=True)
    types = {name.removeprefix("sources/s/v1/train/"): info["type"] for name, info in found.items()}
    assert types == {"g": "file", "h": "file", "part/f": "file", "part/back": "link"}


def test_an_unbuilt_version_is_built_or_an_error_and_never_an_empty_folder(home, laptop, project):
    home.register(project)
    with pytest.raises(vercd.NotBuilt, match="read-only"):
        fsspec.filesystem("vercd", **laptop).find("datasets/table/v1")
    for above in ("", "datasets", "datasets/table"):
        with pytest.raises(vercd.NotBuilt):
            fsspec.filesystem("vercd").find(above)
    assert set(home.states().values()) == {"registered"}
    assert list(pandas.read_csv("vercd://datasets/table/v1/rows.csv")["b"]) == [2]
    home.run("stop")
    with pytest.raises(vercd.Unreachable):
        fsspec.filesystem("vercd", **laptop).exists("datasets/table/v1/rows.csv")


def test_a_file_that_is_cut_short_raises(home, tmp_path):
    home.add("sources/s", write_tree(tmp_path / "data", {"f": os.urandom(3_000_000)}))
    pack = max((p for p in home.store.rglob("*") if p.is_file()), key=lambda p: p.stat().st_size)
    pack.chmod(0o600)
    with open(pack, "r+b") as file:
        file.seek(2_000_000)
        file.write(bytes(1000))
    with pytest.raises(vercd.Error, match="cut short"):
        fsspec.filesystem("vercd").cat("sources/s/v1/f")


def test_a_token_goes_only_where_it_belongs(home, laptop, monkeypatch):
    client = vercd.Client(*laptop.values())
    assert client.versions() == [] and laptop["token"] not in repr(client) + repr(client.daemon)
    with pytest.raises(vercd.Error, match="not trusted"):
        vercd.Client(laptop["endpoint_url"], laptop["token"]).versions()
    with pytest.raises(vercd.Error, match="fsspec"):
        client.path("models/m")
    monkeypatch.setenv("VERCD_URL", laptop["endpoint_url"] + "/")
    monkeypatch.setenv("VERCD_TOKEN_FILE", str(home.folder / "config/tokens/read"))
    monkeypatch.setenv("VERCD_CA_BUNDLE", laptop["ca_file"])
    assert vercd.versions() == []
    # Finding the daemon contacts nothing.
    with pytest.raises(vercd.Error, match="needs a token"):
        str(vercd.Client("https://other.invalid").daemon)
    with pytest.raises(vercd.Error, match="in the clear"):
        str(vercd.Client("http://other.invalid", "token").daemon)


def test_a_remote_daemon_gets_none_of_the_callers_variables(home, make_project, monkeypatch):
    api = serve(home)
    home.register(make_project("models:\n  m:\n    run: echo $KEY\n    pass_env: [KEY]\n"))
    monkeypatch.setenv("KEY", "the caller's")
    with pytest.raises(vercd.Error, match="no value"):
        vercd.Client(api.url, api.token).build("models/m")


def test_a_path_stays_in_its_version_however_its_slashes_are_typed(home, tmp_path):
    home.add("sources/s", write_tree(tmp_path / "data", {"etc/f": "x"}))
    for text in ("sources/s/v1//etc", "/sources/s/latest/etc/", "sources//s/v1/etc"):
        assert vercd.path(text) == home.mountpoint / "sources/s/v1/etc"
    with pytest.raises(vercd.Error, match="leads out"):
        vercd.path("sources/s/v1/../latest")


def test_a_mistake_in_the_settings_is_named_and_never_an_empty_folder(laptop, monkeypatch):
    for key, value in {"ca_file": "~/absent.pem", "endpoint_url": "https://127.0.0.1:x"}.items():
        with pytest.raises(vercd.Error, match="absent.pem|HOST:PORT") as caught:
            fsspec.filesystem("vercd", **laptop | {key: value}).find("sources")
        assert caught.value.code == "usage"
    monkeypatch.setenv("VERCD_URL", laptop["endpoint_url"])
    monkeypatch.setenv("VERCD_TOKEN_FILE", "absent")
    with pytest.raises(vercd.Error, match="VERCD_TOKEN_FILE"):
        fsspec.filesystem("vercd").find("sources")


def test_a_version_that_is_deleted_during_a_walk_is_an_error(home, tmp_path):
    home.add("sources/s", write_tree(tmp_path / "data", {"a/f": "x", "b/f": "y"}))
    walk = fsspec.filesystem("vercd").walk("sources/s/v1")
    assert next(walk)[1] == ["a", "b"]
    vercd.Client().call("DELETE", "/v1/sources/s/v1")
    with pytest.raises(vercd.Error, match="deleted"):
        list(walk)


def test_a_version_whose_manifest_is_lost_is_an_error(home, make_home, tmp_path, monkeypatch):
    home.add("sources/s", write_tree(tmp_path / "data", {f"a/{n}": "x" for n in range(3000)}))
    other = make_home(VERCD_STORE=str(home.store))
    for path in home.store.rglob("*"):
        if path.is_file() and path.relative_to(home.store).parts[0] not in ("log", "vercd.json"):
            path.unlink()
    api = serve(other)
    with pytest.raises(vercd.Error) as caught:
        fsspec.filesystem("vercd", endpoint_url=api.url, token=api.token).find("sources/s/v1")
    assert caught.value.code == "damaged"


def test_a_sweep_over_no_values_registers_nothing(project):
    with pytest.raises(vercd.Error, match="no values"):
        vercd.register(folder=project.folder, set={"models/m:lr": []})
    assert vercd.versions() == []
