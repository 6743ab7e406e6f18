"""`vercd reproduce`: running a built version's recipe again."""

from building import WRITE, Terminal, model, spec
from harness import VERCD, eventually, snapshot

RANDOM = "cat /proc/sys/kernel/random/uuid"


def reproductions(home, *arguments, status=0):
    result = home.json("reproduce", *arguments, status=status)
    return {answer["ref"]: answer for answer in result["versions"]}


def test_it_runs_again_though_a_result_is_shared_and_records_the_answer(home, make_project, gate):
    run = f"{gate.count}; {WRITE}"
    home.register(make_project(spec({"models/a": run, "models/m": run})))
    home.run("build", "models/a", "models/m")
    assert gate.runs == 1 and "reproduced" not in home.show("models/m")
    assert home.run("reproduce", "models/m").stdout == "models/m/v1 is identical\n"
    assert gate.runs == 2 and home.show("models/m")["reproduced"]["identical"] is True


def test_it_names_the_files_that_differ_and_replaces_nothing(home, mount, make_project, tmp_path):
    run = f"""cd "$VERCD_OUT"; echo > same; {RANDOM} > seed
        if test -e {tmp_path}/later; then touch extra; else touch early; fi"""
    home.register(make_project(model(run)))
    before = snapshot(mount / "models/m/v1")
    (tmp_path / "later").touch()
    lines = home.run("reproduce", "models/m", status=1).stdout.splitlines()
    assert lines[0] == "models/m/v1 is different, in 3 files:"
    assert [line.split() for line in lines[1:]] == [
        ["removed", "early"],
        ["added", "extra"],
        ["changed", "seed"],
    ]
    assert home.show("models/m")["reproduced"]["identical"] is False
    home.run("export", "models/m", tmp_path / "after")
    assert snapshot(tmp_path / "after") == before and list(home.states()) == ["models/m/v1"]


def test_a_recipe_that_now_fails_is_an_answer_and_the_version_stays_built(
    home, make_project, tmp_path
):
    run = f'if test -e {tmp_path}/later; then echo "no $KEY"; exit 4; fi'
    home.register(make_project(model(run, pass_env=["KEY"])), "--build", env={"KEY": "hush-hush"})
    (tmp_path / "later").touch()
    said = home.run("reproduce", "models/m", status=1).stdout
    assert "exited with status 4" in said and "no ***" in said
    shown = home.show("models/m")
    assert (shown["state"], shown["reproduced"]["identical"]) == ("built", False)


def test_another_environment_gives_no_answer(home, make_project, tmp_path):
    (tmp_path / "tools").write_text("1")
    home.register(make_project(model(WRITE, fingerprint=f"cat {tmp_path}/tools")), "--build")
    (tmp_path / "tools").write_text("2")
    assert "fingerprint" in home.refuses("reproduce", "models/m")
    assert "reproduced" not in home.show("models/m")


def test_no_checkpoint_and_no_item_is_reused(home, make_project, gate):
    run = f"""{gate.count}; ls "$VERCD_STATE" > "$VERCD_OUT/had"; touch "$VERCD_STATE/step"
        test $VERCD_ITEM = a || {RANDOM} > "$VERCD_OUT/seed" """
    recipe = {"run": run, "inputs": {"logs": "sources/logs"}, "each": "logs"}
    files = {"logs/a": "A", "logs/b": "B"}
    home.register(
        make_project(spec({"sources/logs": "logs", "models/m": recipe}), files), "--build"
    )
    for runs in (4, 6):
        answer = reproductions(home, "models/m", status=1)["models/m/v1"]
        assert [path["path"] for path in answer["files"]["paths"]] == ["b/seed"]
        assert gate.runs == runs


def test_upstream_judges_each_step_on_its_recorded_inputs(home, make_project):
    recipes = {
        "sources/s": "data",
        "datasets/d": {"run": f'{RANDOM} > "$VERCD_OUT/f"', "inputs": {"s": "sources/s"}},
        "models/m": {"run": 'cp "$VERCD_IN_D/f" "$VERCD_OUT"', "inputs": {"d": "datasets/d"}},
        "metrics/x": {"run": WRITE, "inputs": {"d": "datasets/d", "m": "models/m"}},
    }
    home.register(make_project(spec(recipes), {"data/a": "A"}), "--build")
    assert list(reproductions(home, "metrics/x")) == ["metrics/x/v1"]
    answers = reproductions(home, "metrics/x", "--upstream", status=1)
    assert [(ref, answer["identical"]) for ref, answer in answers.items()] == [
        ("datasets/d/v1", False),
        ("models/m/v1", True),
        ("metrics/x/v1", True),
    ]
    assert "has no log: no command ran" in home.run("log", "sources/s").stderr
    assert "has no recipe" in home.refuses("reproduce", "sources/s")


def test_a_release_stands_for_its_model_and_a_retired_step_is_named(home, make_project):
    recipes = {
        "datasets/d": WRITE,
        "models/m": {"run": WRITE, "inputs": {"d": "datasets/d"}},
        "metrics/x": {"run": WRITE, "inputs": {"m": "models/m"}},
        "models/free": f"{WRITE} # alone",
    }
    home.register(make_project(spec(recipes)), "--build")
    home.run("validate", "models/free")
    home.run("promote", "models/free", "shop/free", "1.0")
    assert list(reproductions(home, "production/shop/free/1.0")) == ["models/free/v1"]
    home.run("retire", "datasets/d/v1")
    answers = reproductions(home, "metrics/x", "--upstream", status=1)
    assert ["skipped" in answer for answer in answers.values()] == [True, True, False]


def test_an_unbuilt_version_is_refused_and_stays_unbuilt(home, make_project):
    home.register(make_project(model(WRITE)))
    assert "vercd build models/m/v1" in home.refuses("reproduce", "models/m")
    assert home.state("models/m") == "registered"


def test_nothing_runs_until_every_recipe_is_accepted(home, make_home, make_project, gate):
    recipes = {
        "datasets/d": f"{gate.count} # first",
        "models/m": {"run": f"{gate.count} # second", "inputs": {"d": "datasets/d"}},
    }
    home.register(make_project(spec(recipes)), "--build")
    other = make_home(VERCD_STORE=str(home.store))
    said = other.refuses("reproduce", "models/m", "--upstream")
    assert "# first" in said and "# second" in said and "--yes" in said and gate.runs == 2
    with Terminal(other, VERCD, "reproduce", "models/m", "--upstream") as terminal:
        terminal.expect(r"\[y/N\]")
        terminal.type("y\n")
        assert terminal.wait() == 0
    assert gate.runs == 4


def test_it_waits_for_room(make_home, make_project, make_gate):
    home, counted, held = make_home(VERCD_JOBS="1"), make_gate(), make_gate()
    home.register(make_project(spec({"models/m": counted.count, "models/long": held.hold})))
    home.run("build", "models/m")
    home.run("build", "--detach", "models/long")
    held.await_runs()
    with Terminal(home, VERCD, "reproduce", "models/m") as terminal:
        terminal.expect("waiting for other builds")
        assert counted.runs == 1
        held.open()
        eventually(lambda: counted.runs == 2)
        assert terminal.wait() == 0
