"""Where `vercd split` puts logs. test_split_tables.py covers how it reads them."""

import itertools
import json
import os
import random
import shutil
from collections import Counter

import pytest
from geodesy import distances, travel
from harness import VERCD, run, write_tree
from splitting import PARTS, Splitter, read_parts, table_of

PLACES = {
    "city": (48.14, 11.58),
    "north pole": (90, 0),
    "south pole": (-89.999, 40),
    "date line": (-16.8, 180),
    "equator": (0, 0.0001),
}


@pytest.fixture
def split(tmp_path, env):
    return Splitter(tmp_path, env)


def random_tracks(rng, place, count, side):
    tracks = {}
    for number in range(count):
        north, east = rng.uniform(-side, side), rng.uniform(-side, side)
        tracks[f"log{number:03}"] = track = []
        for _ in range(rng.randint(1, 6)):
            track.append(travel(place, north, east))
            north, east = north + rng.uniform(-250, 250), east + rng.uniform(-250, 250)
    return tracks


def reachable(start, gaps, limit):
    found = {start}
    while more := {b for (a, b), gap in gaps.items() if a in found and gap <= limit} - found:
        found |= more
    return found


def groups_table(sizes):
    rows = [f"{group}-{n},g{group}\n" for group, size in enumerate(sizes) for n in range(size)]
    return "id,site\n" + "".join(rows)


@pytest.mark.parametrize("place", PLACES)
def test_the_logs_kept_together_are_those_that_brute_force_finds(split, place):
    tracks = random_tracks(random.Random(place), PLACES[place], 90, 1500)
    gaps, table = distances(tracks, step=2), table_of(tracks)
    parts = split(table, "--distance", "60m")
    assert set(parts.values()) == set(PARTS)
    assert all(parts[a] == parts[b] for (a, b), gap in gaps.items() if gap <= 60)

    sizes = []
    for name in list(tracks)[:12]:
        tied = split.tied_to(name, table, "--distance", "60m")
        assert reachable(name, gaps, 60) <= tied <= reachable(name, gaps, 60 * 1.01 + 2)
        sizes.append(len(tied))
    assert max(sizes) > 3


@pytest.mark.parametrize(
    "a, b, together",
    [
        pytest.param([(10, 9), (10, 11)], [(9, 10), (11, 10)], True, id="crossing"),
        pytest.param([(0, 179.9), (0, -179.9)], [(0.0005, 180)], True, id="over the date line"),
        pytest.param([(1, 179.9), (1, -179.9)], [(1, 0)], False, id="not the long way round"),
        pytest.param([(5, 359.9999)], [(5, 0.0001)], True, id="longitudes to 360"),
        pytest.param([(89, 0), (89, 180)], [(89.9999, 90)], True, id="over the pole"),
        pytest.param([(90, 10)], [(90, -170)], True, id="at the pole"),
        pytest.param([(60, -45), (60, 45)], [(67.7923, 0)], True, id="on the great circle"),
        pytest.param([(60, -45), (60, 45)], [(60, 0)], False, id="not on the parallel"),
        pytest.param([(0, 10), (0, 170)], [(-50, 99), (50, 99)], True, id="across continents"),
        pytest.param([(0, 10), (0, 20)], [(-5, -165), (5, -165)], False, id="opposite sides"),
        # On WGS 84 these are 99.96 m apart, and 100.5 m on the usual sphere.
        pytest.param([(0, 30)], [(0.000904, 30)], True, id="within it on the ellipsoid"),
        pytest.param([(0, 30)], [(0.00091, 30)], False, id="just beyond it"),
    ],
)
def test_tracks_are_near_anywhere_along_them(split, a, b, together):
    tied = split.tied_to("a", table_of({"a": a, "b": b}), "--distance", "100m")
    assert tied == ({"a", "b"} if together else {"a"})


@pytest.mark.parametrize(
    "distance, together",
    [("1.1km", True), ("0.9 KM", False), ("3400ft", True), ("3200ft", False), ("0.7mi", True)],
)
def test_distances_have_units(split, distance, together):
    table = table_of({"a": [(40, 5)], "b": [travel((40, 5), 0, 1000)]})
    assert ("b" in split.tied_to("a", table, "--distance", distance)) == together


def test_the_order_of_rows_makes_no_difference_and_the_seed_does(split):
    rng = random.Random(1)
    header, *rows = table_of(random_tracks(rng, PLACES["city"], 200, 3000)).splitlines(True)
    parts = split(header + "".join(rows), "--distance", "50m")
    rng.shuffle(rows)
    assert split(header + "".join(rows), "--distance", "50m") == parts
    assert split(header + "".join(rows), "--distance", "50m", "--seed", "2") != parts


@pytest.mark.parametrize("length", [5, 50_000], ids=["depots", "roads"])
def test_two_crowds_just_beyond_the_distance_are_parted_until_one_point_strays(split, length):
    """Comparing the pairs among these 200,000 points would outlast the test's deadline."""
    rng = random.Random(2)

    def place(along, across):
        return (along + across) / 2**0.5 / 111_195, 20 + (along - across) / 2**0.5 / 111_195

    tracks = {
        f"{side}-{number}": [
            place(along, side * 106 + rng.uniform(0, 5))
            for along in sorted(rng.uniform(0, length) for _ in range(50))
        ]
        for side in range(2)
        for number in range(2000)
    }
    parts = split(table_of(tracks), "--distance", "100m", "--ratios", "50/50")
    assert len({(name[0], part) for name, part in parts.items()}) == 2
    assert Counter(parts.values()) == {"train": 2000, "test": 2000}
    tracks["1-77"][25] = place(length / 2, 104.5)
    assert len(set(split(table_of(tracks), "--distance", "100m").values())) == 1


def test_ids_are_split_75_15_10_unless_told_and_one_more_moves_few(split, tmp_path):
    write_tree(tmp_path, {"ids": "\n".join(map(str, range(1000)))})
    parts = split(None, "--ids", "ids")
    assert Counter(parts.values()) == {"train": 750, "test": 150, "validation": 100}
    assert json.loads((split.out / "stats.json").read_text()) == {
        "logs": {"train": 750, "test": 150, "validation": 100, "left_out": 0},
        "share": {"train": 0.75, "test": 0.15, "validation": 0.1},
        "ratios_met": 1,
    }
    for ratios in ("80/20", "0.8,0.2,0", "8:2:0", "80% / 20% / 0%"):
        told = split(None, "--ids", "ids", "--ratios", ratios)
        assert Counter(told.values()) == {"train": 800, "test": 200}
    write_tree(tmp_path, {"ids": "\n".join(map(str, range(1001)))})
    assert len(parts.items() - split(None, "--ids", "ids").items()) <= 2


def test_logs_that_share_a_group_stay_together_through_each_other(split):
    table = "id,site\na,Köln\nb,KÖLN\nb,7\nc,\nc,007\nd,Bonn\n"
    assert split.tied_to("a", table, "--group", "Site") == {"a", "b", "c"}


def test_place_and_group_both_hold(split):
    table = "id,lat,lon,car\na,1,1,x\nb,2,2,x\nc,2,2,y\nd,3,3,z\n"
    assert split.tied_to("a", table, "--group", "car", "--distance", "5m") == {"a", "b", "c"}


@pytest.mark.parametrize(
    "sizes", [[40, 35, 10, 8, 7], [600, 150, 150] + [1] * 100, [9, 8, 7, 6, 5, 5] * 10]
)
def test_ratios_are_met_exactly_where_whole_groups_allow(split, sizes):
    counts = Counter(split(groups_table(sizes), "--group", "site").values())
    assert [counts[part] * 100 / sum(sizes) for part in PARTS] == [75, 15, 10]
    assert split.report["notes"] == []


def test_it_says_when_the_ratios_cannot_be_met_and_leaves_no_part_empty(split):
    said = split.run(groups_table([50, 25, 25]), "--group", "site").stderr
    assert "the ratios cannot be met: train has 50.0% for 75%" in said
    assert "50 of the 100 logs must stay together" in said
    assert json.loads((split.out / "stats.json").read_text())["ratios_met"] == 0
    assert Counter(read_parts(split.out).values()) == {"train": 50, "test": 25, "validation": 25}


def test_a_new_log_that_bridges_two_parts_is_left_out_and_reported(split):
    table = table_of(
        {
            "west": [(10, 10)],
            "east": [(10, 11)],
            "bridge": [(10, 10), (10, 11)],
            "follower": [(10, 11), (11, 11)],
        }
    )
    said = split.run(table, "--distance", "1m", *split.previous(train=["west"], test=["east"]))
    assert "left out 'bridge', which bridges train ('west') and test ('east')" in said.stderr
    assert read_parts(split.out) == {
        "west": "train",
        "east": "test",
        "bridge": "left_out",
        "follower": "test",
    }


@pytest.mark.parametrize("place", ["city", "north pole", "date line"])
def test_night_after_night_old_logs_stay_and_nothing_leaks(split, place):
    tracks = random_tracks(random.Random(place), PLACES[place], 120, 1100)
    gaps = distances(tracks, step=4)
    before, previous = {}, ""
    for count in (30, 31, 60, 120, 120):
        table = table_of(dict(itertools.islice(tracks.items(), count)))
        parts = split(table, "--distance", "50m", "--previous", previous)
        assert before.items() <= parts.items()
        placed = {name: part for name, part in parts.items() if part != "left_out"}
        assert all(gaps[a, b] > 50 for a in placed for b in placed if placed[a] != placed[b])
        assert {bridge["id"] for bridge in split.report["bridges"]} == parts.keys() - placed.keys()
        for bridge in split.report["bridges"]:
            assert len(bridge["tied"]) >= 2
            for part, other in bridge["tied"].items():
                assert placed[other] == part and gaps[bridge["id"], other] < 55
        before, previous = parts, split.out
    assert len(placed) < len(parts)


def test_new_logs_make_up_for_a_lopsided_previous_split(split, tmp_path):
    write_tree(tmp_path, {"ids": "\n".join(map(str, range(100)))})
    parts = split(None, "--ids", "ids", *split.previous(test=map(str, range(15))))
    assert Counter(parts.values()) == {"train": 75, "test": 15, "validation": 10}
    assert split.report["kept"] == 15


def test_a_previous_split_that_cannot_be_kept_is_refused(split):
    table = table_of({"007": [(10, 10)], "b": [(10.001, 10)]})
    for previous, cause in [
        (split.previous(train=["007"], test=["b"]), "'b' in test and '007' in train, but now"),
        (split.previous(train=["b"], test=["b"]), "'b' in both train and test"),
        (split.previous(train=["7"]), "'007' may be the log that the previous split calls '7'"),
        (("--previous", "."), "--previous needs train.txt"),
    ]:
        assert cause in split.refuses(table, "--distance", "200m", *previous)


def test_each_log_is_linked_with_its_extensions_and_no_others(split, tmp_path):
    names = ["a.bag", "a.meta.json", "a.2.bag", "a.old/x", "b/x", "may/c.tar.gz", "b.x.bag"]
    logs = write_tree(tmp_path / "logs", dict.fromkeys(names, "data"))
    table = "id,use\na,1\nb,1\nmay/c,1\nb.x,0\n"
    split(table, "--by-id", "--where", "use=1", "--logs", "logs", "--ratios", "1/0/0")
    train = split.out / "train"
    links = {str(p.relative_to(train)): p.readlink() for p in train.rglob("*") if p.is_symlink()}
    assert links == {name: logs / name for name in ["a.bag", "a.meta.json", "b", "may/c.tar.gz"]}
    assert os.listdir(split.out / "test") == []


def test_a_folder_alone_gives_the_ids(split, tmp_path):
    write_tree(tmp_path / "logs", dict.fromkeys(["a.bag", "a.json", "b.v2/x", ".DS_Store"], ""))
    assert split(None, "--logs", "logs").keys() == {"a", "b.v2"}


@pytest.mark.parametrize(
    "ids, cause",
    [
        ("7", "no file or folder for the log '7'; it has '007', but"),
        ("../logs/007", "not a plain path"),
        ("/007", "not a plain path"),
        ("d\nd/x", "'d/x' lies inside the log 'd'"),
    ],
)
def test_an_id_that_names_no_log_of_its_own_is_refused(split, tmp_path, ids, cause):
    write_tree(tmp_path, {"logs/007.bag": "", "logs/d/x": "", "ids": ids})
    assert cause in split.refuses(None, "--ids", "ids", "--logs", "logs")


def test_nothing_is_overwritten(split, tmp_path):
    write_tree(tmp_path, {"ids": "a", "mine/test.txt": "mine"})
    assert "test.txt exists already" in split.refuses(None, "--ids", "ids", "--out", "mine")
    assert os.listdir(tmp_path / "mine") == ["test.txt"]


@pytest.mark.parametrize(
    "flags, cause",
    [
        ((), "say which logs must stay together"),
        (("--distance", "200"), "with its unit"),
        (("--distance", "-5m"), "not a distance"),
        (("--by-id", "--group", "id"), "either --by-id"),
        (("--by-id", "--ratios", "75/15/15"), "adding up to 100"),
        (("--by-id", "--logs", ""), "--logs is empty"),
        (("--by-id", "--column", "x=y"), "write id=NAME"),
        (("--by-id", "--where", "a = 1 and b = 2"), "once for each condition"),
        (("--by-id", "--where", "a > rain"), "one number, or a date"),
        (("--by-id", "--where", "a > 1,500"), "decimals with a point"),
    ],
)
def test_misuse_is_explained(split, flags, cause):
    assert cause in split.refuses("id\na\n", *flags, status=2)


RECIPES = """
sources: {{logs: {logs}}}
datasets:
  split:
    run: vercd split --logs "$VERCD_IN_LOGS" --previous "$VERCD_IN_PREVIOUS" --seed $RANDOM
    code: []
    inputs: {{logs: sources/logs, previous: datasets/split/ready}}
"""


def stored_bytes(home):
    return sum(path.stat().st_size for path in home.store.rglob("*") if path.is_file())


@pytest.mark.parametrize("flags", [(), ("--no-sandbox",)])
def test_a_recipe_keeps_its_own_previous_split_and_copies_no_log(
    home, make_project, tmp_path, flags
):
    files = {f"drive{n}/lidar": os.urandom(100_000) for n in range(20)}
    logs = write_tree(tmp_path / "logs", files)
    project = make_project(RECIPES.format(logs=logs))
    # The program is on no PATH, and lies in the checkout, for which the recorded code stands in.
    shutil.copy(VERCD, project.folder)
    run(project.folder / "vercd", "init", *flags, env=home.env)
    versions = home.mount() / "datasets/split"
    home.register(project)
    stored = stored_bytes(home)
    first = read_parts(versions / "v1")
    assert stored_bytes(home) - stored < 100_000
    for name, part in first.items():
        assert (versions / "v1" / part / name / "lidar").read_bytes() == files[f"{name}/lidar"]
    assert home.register(project) == []

    write_tree(logs, {"new/lidar": "more"})
    assert home.register(project, "--build") == ["sources/logs/v2", "datasets/split/v2"]
    assert first.items() < read_parts(versions / "v2").items()
    assert home.register(project) == []
