"""compare."""

import csv
import io
import json
import math

import pytest
from building import WRITE, spec
from harness import write_tree

MEASURE = """echo '{"score": '$(cat "$VERCD_IN_MODEL/w")', "by": {"a": [7]}}' > "$VERCD_OUT/metrics.json" """
RECIPES = {
    "datasets/d": {"run": WRITE, "params": {"size": "9"}},
    "models/m": {
        "run": 'echo "$VERCD_PARAM_LR" > "$VERCD_OUT/w"',
        "params": {"lr": "2"},
        "inputs": {"data": "datasets/d"},
    },
    "metrics/q": {"run": MEASURE, "inputs": {"model": "models/m"}},
}


@pytest.fixture
def sweep(home, make_project):
    project = make_project(spec(RECIPES))
    home.register(project, "--build")
    home.register(project, "--build", "--set", "models/m:lr=10", "--set", "models/m:lr=0.5")
    return project


@pytest.fixture
def add_numbers(home, tmp_path):
    def add(numbers, artifact="metrics/n", name="metrics.json"):
        text = numbers if isinstance(numbers, str | bytes) else json.dumps(numbers)
        return home.add(artifact, write_tree(tmp_path / name, {name: text}))

    return add


def column(result, name):
    return [row[name] for row in result["rows"]]


def test_a_sweep_is_a_table_with_models_params_and_changes(home, sweep):
    home.register(sweep, "--set", "models/m:lr=3")
    done = home.run("compare", "metrics/q", "--sort", "score")
    assert [line.split() for line in done.stdout.splitlines()] == [
        ["VERSION", "MODEL", "lr", "score", "by.a.0"],
        ["metrics/q/v2", "models/m/v2", "10", "10", "(+8)", "7"],
        ["metrics/q/v1", "(baseline)", "models/m/v1", "2", "2", "7"],
        ["metrics/q/v3", "models/m/v3", "0.5", "0.5", "(-1.5)", "7"],
    ]
    assert "1 version not built" in done.stderr
    named = home.json("compare", "metrics/q/v4", "metrics/q/v1")
    assert "is not built" in named["rows"][0]["error"]
    assert home.state("metrics/q/v4") == "registered"

    by_param = home.json("compare", "metrics/q", "--sort", "lr", "--ascending")
    assert column(by_param, "number") == [3, 1, 2]
    assert column(home.json("compare", "metrics/q", "--last", "2"), "number") == [2, 3]
    assert "lr, score" in home.refuses("compare", "metrics/q", "--sort", "scroe")


def test_a_model_stands_for_the_metrics_built_on_it(home, sweep):
    result = home.json("compare", "models/m", "--baseline", "models/m/v2", "-k", "sc*")
    assert column(result, "ref") == ["metrics/q/v2", "metrics/q/v1", "metrics/q/v3"]
    assert column(result, "changes") == [{}, {"score": -8}, {"score": -9.5}]
    assert "matches 'x*'" in home.refuses("compare", "models/m", "-k", "x*")
    assert "baseline has no numbers" in home.refuses(
        "compare", "models/m", "--baseline", "datasets/d"
    )


def test_a_release_stands_for_its_model_and_what_is_gone_is_left_out(home, sweep):
    release = "production/shop/m/1.0"
    home.run("validate", "models/m/v2")
    home.run("promote", "models/m/v2", "shop/m", "1.0")
    home.run("retire", "metrics/q/v3")
    result = home.json("compare", "metrics/q", "--baseline", "production/shop/m")
    assert column(result, "changes") == [{}, {"score": -8, "by.a.0": 0}]
    assert release in home.run("impact", "datasets/d").stdout
    assert home.json("graph")["warnings"] == []
    assert home.json("diff", "models/m/v1", release)["params"] == [
        {"name": "lr", "before": "2", "after": "10"}
    ]
    assert (
        "since metrics/q/v3 is retired" in home.run("diff", "metrics/q/v1", "metrics/q/v3").stdout
    )
    home.run("delete", "metrics/q/v3")
    assert home.json("impact", "models/m/v3")["nodes"] == []


def test_a_param_further_upstream_is_shown_once_it_differs(home, sweep):
    home.register(sweep, "--build", "--set", "datasets/d:size=1")
    result = home.json("compare", "metrics/q/v1", "metrics/q/v4")
    assert column(result, "params") == [{"lr": "2", "size": "9"}, {"lr": "2", "size": "1"}]


def test_params_of_one_name_are_told_apart(home, make_project):
    measure = RECIPES["metrics/q"] | {"params": {"lr": "5"}}
    home.register(make_project(spec(RECIPES | {"metrics/q": measure})), "--build")
    assert column(home.json("compare", "metrics/q"), "params") == [
        {"metrics/q:lr": "5", "models/m:lr": "2"}
    ]


def test_nan_and_missing_values_sort_last_either_way(home, add_numbers):
    for numbers in ({"x": 1}, {"x": math.nan}, {"y": 1}, {"x": math.inf}, {"x": -math.inf}):
        add_numbers(numbers)
    result = home.json("compare", "metrics/n", "--sort", "x")
    assert column(result, "number") == [4, 1, 5, 2, 3]
    assert [row["changes"].get("x") for row in result["rows"]] == [
        "Infinity",
        None,
        "-Infinity",
        "NaN",
        None,
    ]
    rising = home.json("compare", "metrics/n", "--sort", "x", "--ascending")
    assert column(rising, "number") == [5, 1, 4, 2, 3]


def test_a_change_has_no_rounding_noise(home, add_numbers):
    add_numbers({"x": 0.8423, "tiny": 1e-30})
    add_numbers({"x": 0.8523, "tiny": 3e-30})
    assert column(home.json("compare", "metrics/n"), "changes")[1] == {"x": 0.01, "tiny": 2e-30}


def test_text_stays_text_in_csv_and_in_the_terminal(home, add_numbers):
    add_numbers({"=A1": -1.5, "model": '@SUM(1,"2")', "note": " +1\n\x1b[2J", "big": 2**62})
    add_numbers({"=A1": math.nan, "big": 2**62 + 1})
    first, second = csv.DictReader(io.StringIO(home.run("compare", "metrics/n", "--csv").stdout))
    assert (first["'=A1"], second["'=A1"]) == ("-1.5", "NaN")
    assert first["model (value)"] == '\'@SUM(1,"2")'
    assert first["note"] == "' +1\n\\x1b[2J"
    assert (second["note"], second["big (change)"]) == ("", "1")
    assert second["baseline"] == "metrics/n/v1"
    table = home.run("compare", "metrics/n").stdout
    assert len(table.splitlines()) == 3
    assert "\x1b" not in table


def test_a_wide_table_goes_on_below(home, add_numbers):
    add_numbers({f"label{i}": i for i in range(100)}, "datasets/n", "stats.json")
    lines = home.run("compare", "datasets/n").stdout.splitlines()
    assert max(map(len, lines)) <= 120
    values = [word for line in lines if "baseline" in line for word in line.split()[2:]]
    assert values == [str(i) for i in range(100)]


def test_a_wrong_file_is_named_and_spares_the_other_rows(home, add_numbers):
    add_numbers('{"x": 1,\n}')
    assert "no numbers to compare" in home.refuses("compare", "metrics/n")
    add_numbers(b"[" + b" " * 2**23 + b"]")
    add_numbers({"x": 2})
    done = home.run("compare", "metrics/n")
    assert "metrics/n/v1/metrics.json: line 2" in done.stderr
    assert "metrics/n/v2/metrics.json: it is larger than 8" in done.stderr
    assert done.stdout.splitlines()[-1].split() == ["metrics/n/v3", "(baseline)", "2"]
