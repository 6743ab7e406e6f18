"""graph, impact and diff."""

import os
import re

from building import WRITE, model, spec
from harness import run, write_tree


def diamonds(levels):
    """Two datasets a level, each made of both below it: 2**levels paths."""
    artifacts = {"datasets/a0": WRITE, "datasets/b0": WRITE}
    for level in range(1, levels):
        inputs = {side: f"datasets/{side}{level - 1}" for side in "ab"}
        for side in "ab":
            artifacts[f"datasets/{side}{level}"] = {"run": WRITE, "inputs": inputs}
    return artifacts | {"models/top": {"run": WRITE, "inputs": {"a": f"datasets/a{levels - 1}"}}}


SMALL = {
    "datasets/d": WRITE,
    "models/m": {"run": WRITE, "inputs": {"data": "datasets/d"}},
    "metrics/q": {"run": WRITE, "inputs": {"a": "models/m", "b": "models/m", "c": "datasets/d"}},
}


def test_graph_is_a_tree_with_states_and_builds_nothing(home, make_project):
    home.register(make_project(spec(SMALL)))
    home.run("build", "datasets/d")
    done = home.run("graph", "metrics/q")
    assert done.stdout.splitlines() == [
        "metrics/q/v1  registered",
        "├─ a: models/m/v1  registered",
        "│  └─ data: datasets/d/v1  built",
        "├─ b: models/m/v1  registered  (see above)",
        "└─ c: datasets/d/v1  built",
    ]
    assert done.stderr == ""
    assert home.run("graph").stdout == done.stdout
    assert home.state("models/m") == "registered"


def test_graph_of_diamonds_has_one_short_line_for_each_input(home, make_project):
    home.register(make_project(spec(diamonds(45))))
    nodes = home.json("graph", "models/top")["nodes"]
    lines = home.run("graph", "models/top").stdout.splitlines()
    assert len(nodes) == 90
    assert sum("─" in line for line in lines) == sum(len(node["inputs"]) for node in nodes)
    assert max(map(len, lines)) <= 110


def test_dot_and_mermaid_hold_every_node_and_input(home, make_project):
    home.register(make_project(spec(SMALL)))
    wanted = {
        ("datasets/d/v1", "models/m/v1", "data"),
        ("models/m/v1", "metrics/q/v1", "a"),
        ("models/m/v1", "metrics/q/v1", "b"),
        ("datasets/d/v1", "metrics/q/v1", "c"),
    }
    drawn = run("dot", "-Tplain", input=home.run("graph", "metrics/q", "--dot").stdout).stdout
    assert (
        set(re.findall(r'^edge "(\S+)" "(\S+)" .* ([a-z]+) \S+ \S+ solid', drawn, re.MULTILINE))
        == wanted
    )
    chart = home.run("graph", "metrics/q", "--mermaid").stdout
    names = dict(re.findall(r'(n\d+)\["(\S+)<br>registered"\]', chart))
    arrows = re.findall(r'(n\d+) -->\|"(\w+)"\| (n\d+)', chart)
    assert {(names[start], names[end], alias) for start, alias, end in arrows} == wanted
    assert "not both" in home.refuses("graph", "metrics/q", "--dot", "--json", status=2)


def test_graph_warns_of_two_versions_of_a_name(home, make_project, tmp_path):
    for text in "12":
        home.add("sources/s", write_tree(tmp_path / "data", {"f": text}))
    recipes = {
        "models/m": {"run": WRITE, "inputs": {"data": "sources/s/v1"}},
        "metrics/q": {"run": WRITE, "inputs": {"data": "sources/s/v2", "model": "models/m"}},
    }
    home.register(make_project(spec(recipes)))
    assert "2 versions of sources/s: v2, v1" in home.run("graph", "metrics/q").stderr
    assert home.json("graph", "models/m")["warnings"] == []


def test_a_names_earlier_versions_are_followed_only_when_asked(home, make_project):
    project = make_project(model(WRITE))
    home.register(project)
    for number in (1, 2):
        project.commit(model(WRITE, inputs={"start": f"models/m/v{number}"}))
        home.register(project)
    done = home.run("graph", "models/m")
    assert "models/m/v2  registered  (an earlier version" in done.stdout
    assert "models/m/v1" not in done.stdout
    assert done.stderr == ""
    assert "   └─ start: models/m/v1" in home.run("graph", "models/m", "--all").stdout


def test_impact_crosses_repositories_and_lists_each_version_once(home, make_project):
    first = make_project(spec(SMALL))
    second = make_project(spec({"metrics/r": {"run": WRITE, "inputs": {"m": "models/m"}}}))
    home.register(first)
    home.register(second)
    nodes = home.json("impact", "datasets/d")["nodes"]
    assert sorted((node["depth"], node["ref"]) for node in nodes) == [
        (1, "metrics/q/v1"),
        (1, "models/m/v1"),
        (2, "metrics/r/v1"),
    ]
    last = home.run("impact", "datasets/d").stdout.splitlines()[-1].split()
    assert last[:3] == ["metrics/r/v1", "registered", "models/m/v1"]
    assert last[3].endswith(str(second.folder))
    assert "Nothing depends on metrics/r/v1" in home.run("impact", "metrics/r").stderr
    assert set(home.states().values()) == {"registered"}


def test_diff_shows_code_config_params_inputs_and_files(home, make_project, tmp_path):
    def recipes(lr, **more):
        keys = {"code": ["lib/"], "config": "c.yaml", "params": {"lr": lr}}
        return model('cp c.yaml "$VERCD_OUT"', inputs={"data": "sources/s"}, **keys, **more)

    home.add("sources/s", write_tree(tmp_path / "data", {"f": "1"}))
    files = {"c.yaml": "a: 1\nb: 2\n", "lib/x.py": "one\n", "lib/old": "", "lib/blob": b"\0a"}
    project = make_project(recipes("0.1"), files)
    home.register(project, "--build")
    home.add("sources/s", write_tree(tmp_path / "data", {"f": "22"}))
    (project.folder / "lib/old").unlink()
    files = {"c.yaml": "a: 1\nb: 3\n", "lib/x.py": "\x1b[2Jtwo\n", "lib/blob": b"\0b"}
    project.commit(recipes("0.2", retries=1), files)
    home.register(project)

    text = home.run("diff", "models/m/v1", "models/m/v2").stdout
    for part in (
        "\nrecipe\n  retries: (none) -> 1\n",
        "\nparams\n  lr: 0.1 -> 0.2\n",
        "\ninputs\n  data: sources/s/v1 -> sources/s/v2\n",
        "\nconfig\n  c.yaml\n    @@ -1,2 +1,2 @@\n     a: 1\n    -b: 2\n    +b: 3\n",
        "\ncode: 1 removed, 2 changed\n  changed  lib/blob  (2 B -> 2 B)\n  removed  lib/old",
        "    -one\n    +\\x1b[2Jtwo\n",
        "\nfiles: not compared, since models/m/v2 is not built\n",
    ):
        assert part in text
    assert home.state("models/m/v2") == "registered"
    home.run("build", "models/m/v2")
    files = home.json("diff", "models/m/v1", "models/m/v2")["files"]
    assert [(path["change"], path["path"]) for path in files["paths"]] == [("changed", "c.yaml")]
    assert home.json("diff", "models/m/v2", "models/m")["same"]


def test_diff_compares_two_config_files_with_each_other(home, make_project):
    project = make_project(model(WRITE, config="a"), {"a": "x\ny\n", "b": "x\nz\n"})
    home.register(project)
    project.commit(model(WRITE, config="b"))
    home.register(project)
    result = home.json("diff", "models/m/v1", "models/m/v2")
    assert result["config"] == {
        "before": "a",
        "after": "b",
        "lines": "@@ -1,2 +1,2 @@\n x\n-y\n+z\n",
    }
    assert result["code"]["paths"] == []


def test_diff_names_every_kind_of_change_to_files(home, tmp_path):
    common = {"same/f": "1", "mode": "2"}
    old = write_tree(tmp_path / "old", common | {"turns": "3", "gone/deep/f": "4", "edited": "5"})
    new = write_tree(tmp_path / "new", common | {"turns/f": "3", "a\nb": "", "edited": "6"})
    (new / "mode").chmod(0o755)
    (new / "empty").mkdir()
    os.symlink("mode", old / "link")
    os.symlink("same", new / "link")
    refs = [home.add("datasets/d", folder) for folder in (old, new)]
    paths = home.json("diff", *refs)["files"]["paths"]
    assert [(path["change"], path["path"]) for path in paths] == [
        ("added", "a\nb"),
        ("changed", "edited"),
        ("added", "empty/"),
        ("removed", "gone/deep/f"),
        ("changed", "link"),
        ("changed", "mode"),
        ("removed", "turns"),
        ("added", "turns/f"),
    ]
    text = home.run("diff", *refs, "--limit", "1").stdout
    assert "files: 3 added, 2 removed, 3 changed\n  added    a\\nb  (0 B)\n  and 7 more" in text
    assert "whole number" in home.refuses("diff", *refs, "--limit", "x", status=2)
