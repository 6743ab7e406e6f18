"""`vercd history`: who did what, and when."""

from teamwork import add_files, append_entry


def events(home, *arguments):
    return [(each["ref"], each["event"]) for each in home.json("history", *arguments)["events"]]


def test_history_is_of_the_store_an_artifact_or_a_version(home, make_home, make_project):
    add_files(home, "sources/z", {"f": "1"})
    home.register(make_project("models: {m: {run: exit 3}}"))
    home.refuses("build", "models/m")
    add_files(home, "sources/z", {"f": "2"})
    first, second = ("sources/z/v1", "added"), ("sources/z/v2", "added")
    model = [("models/m/v1", event) for event in ("registered", "started", "failed")]
    other = make_home(VERCD_STORE=str(home.store))
    assert events(other) == [first, *model, second]
    assert events(other, "--limit", "2") == [model[-1], second]
    assert events(other, "sources/z") == [first, second]
    assert events(other, "sources/z/latest") == [second]
    line = other.run("history", "models/m/v1", "-n", "1").stdout
    assert home.show("models/m")["by"] in line
    assert "failed" in line


def test_limit_keeps_the_newest_of_a_long_history(home):
    ref = add_files(home)
    append_entry(home.store, [{"op": "tag", "version": ref, "tag": "old"}], times=230)
    append_entry(home.store, [{"op": "tag", "version": ref, "tag": "new"}], by="a\nb\x1b[2J")
    for arguments, count in [((), 50), (("-n", "140"), 140), (("-n", "0"), 232)]:
        entries = [each["entry"] for each in home.json("history", *arguments)["events"]]
        assert entries == list(range(233 - count, 233))
    (line,) = home.run("history", "-n", "1").stdout.splitlines()
    assert "\x1b" not in line


def test_deleted_version_keeps_its_history(home):
    ref = add_files(home)
    append_entry(home.store, [{"op": "delete", "version": ref}])
    assert events(home, ref) == [(ref, "added"), (ref, "deleted")]


def test_release_has_a_history_of_its_own(home, make_project):
    home.register(make_project("models: {m: {run: touch $VERCD_OUT/f}}"))
    home.run("validate", "models/m")
    home.run("promote", "models/m", "team/m", "1.0")
    assert events(home, "production/team/m") == [("production/team/m/1.0", "released")]
    assert events(home, "models/m")[-1] == events(home)[-2] == ("models/m/v1", "promoted")


def test_what_has_no_history_is_named(home):
    assert "does not exist" in home.refuses("history", "models/none")
    assert "has no schedule" in home.refuses("history", "none")
    assert "KIND/NAME" in home.refuses("history", "models", status=2)
    assert "number" in home.refuses("history", "--limit", "-1", status=2)
