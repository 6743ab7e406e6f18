"""From vercd.yaml and git to versions."""

import os
import re

import pytest
from building import model, output_of, spec
from harness import VERCD, Project, snapshot

RECIPES = {
    "sources/s": "data",
    "datasets/d": {"run": "sh d.sh", "code": ["d.sh"], "inputs": {"s": "sources/s"}},
    "models/m": {"run": "sh m.sh", "code": ["m.sh"], "inputs": {"d": "datasets/d"}},
}
FILES = {"data/a": "1", "d.sh": "echo d", "m.sh": "echo m"}


@pytest.fixture
def project(home, make_project):
    project = make_project(spec(RECIPES), FILES)
    assert home.register(project) == ["sources/s/v1", "datasets/d/v1", "models/m/v1"]
    return project


def test_a_new_commit_alone_makes_no_version(home, project):
    project.commit("# a comment\n" + spec(RECIPES), {"README": "words"})
    assert home.register(project) == []


def test_each_new_version_says_why(home, project):
    project.commit(files={"d.sh": "echo new"})
    lines = home.run("register", cwd=project.folder).stdout.splitlines()
    assert [" ".join(line.split()) for line in lines] == [
        "sources/s/v1 unchanged",
        "datasets/d/v2 new code changed: d.sh",
        "models/m/v2 new input d: datasets/d/v1 -> datasets/d/v2",
    ]


def test_going_back_makes_a_new_number(home, project):
    for text, ref in (("echo new", "models/m/v2"), ("echo m", "models/m/v3")):
        project.commit(files={"m.sh": text})
        assert home.register(project) == [ref]


def test_dry_run_records_nothing(home, project):
    project.commit(files={"m.sh": "echo new"})
    before = snapshot(home.store)
    assert home.register(project, "--dry-run", "--build") == ["models/m/v2"]
    assert snapshot(home.store) == before


def test_a_named_artifact_brings_its_inputs_and_no_more(home, make_project):
    project = make_project(spec(RECIPES), FILES)
    assert home.register(project, "datasets/d") == ["sources/s/v1", "datasets/d/v1"]


def test_uncommitted_code_is_refused_by_name_only_if_a_recipe_uses_it(home, project):
    project.commit(files={"notes": "old"})
    project.write(files={"notes": "new"})
    assert home.register(project) == []
    project.write(files={"m.sh": "echo edited"})
    assert "uncommitted changes: m.sh" in home.refuses("register", cwd=project.folder)


def test_rev_takes_recipes_and_code_from_that_commit(home, make_project):
    project = make_project(model("sh m.sh", code=["m.sh"]), {"m.sh": "echo old"})
    project.commit(model("false"), {"m.sh": "echo new"})
    project.write(files={"m.sh": "echo edited"})
    home.register(project, "--rev", "HEAD~")
    assert output_of(home) == "old\n"


def test_a_build_needs_no_checkout(home, project, tmp_path):
    project.folder.rename(tmp_path / "moved")
    assert output_of(home) == "m\n"


def test_the_default_code_is_the_commit_without_vercd_yaml(home, mount, make_project):
    home.register(make_project("models: {m: {run: 'true'}}", {"a": "", "lib/b": ""}))
    assert sorted(os.listdir(mount / "meta/models/m/v1/code")) == ["a", "lib"]


def test_a_project_in_a_subfolder_runs_there(home, make_project):
    files = {"p/vercd.yaml": model("cat a ../b", code=["a", "../b"]), "p/a": "A", "b": "B"}
    project = make_project(None, files | {"p/deep/c": ""})
    home.run("register", cwd=project.folder / "p/deep")
    assert output_of(home) == "AB"


def test_an_input_from_another_repository_is_fixed_at_registration(home, project, make_project):
    other = make_project(spec({"metrics/x": {"run": "true", "inputs": {"m": "models/m"}}}))
    home.register(other)
    project.commit(files={"m.sh": "echo new"})
    home.register(project)
    assert home.show("metrics/x")["recipe"]["inputs"] == {"m": "models/m/v1"}
    assert home.register(other) == ["metrics/x/v2"]


def test_another_repositorys_name_needs_take_over(home, project, make_project):
    other = make_project(model("true"))
    said = home.refuses("register", cwd=other.folder)
    assert str(project.folder) in said and "--take-over" in said
    assert home.register(other, "--take-over") == ["models/m/v2"]
    assert "--take-over" in home.refuses("register", cwd=project.folder)


def test_a_clone_is_the_same_repository(home, project, tmp_path):
    project.git("clone", "-q", ".", tmp_path / "clone")
    assert home.register(Project(tmp_path / "clone", project.env)) == []


def test_registrations_at_once_make_each_version_once(home, make_project):
    project = make_project(spec(RECIPES), FILES)
    commands = [home.start(VERCD, "register", cwd=project.folder) for _ in range(4)]
    assert [command.wait(60) for command in commands] == [0] * 4
    assert len(home.states()) == 3


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("    inptus: {}", "inptus"),
        ("\tcode: []", "tab"),
        ("    code: [absent.py]", "absent.py"),
        ("    config: absent.yaml", "absent.yaml"),
        ("    inputs: {d: datasets/absent}", "datasets/absent"),
        ("    timeout: soon", "soon"),
    ],
)
def test_a_mistake_gets_its_line_and_registers_nothing(home, make_project, line, cause):
    recipes = f"sources:\n  s: data\nmodels:\n  m:\n    run: 'true'\n{line}\n"
    said = home.refuses("register", cwd=make_project(recipes, FILES).folder)
    assert re.search(f"vercd.yaml:6: .*{cause}", said)
    assert home.states() == {}


def test_a_cycle_is_refused_with_its_path(home, make_project):
    recipes = {
        f"models/{name}": {"run": "true", "inputs": {"x": f"models/{needs}"}}
        for name, needs in ("ab", "bc", "ca")
    }
    said = home.refuses("register", cwd=make_project(spec(recipes)).folder)
    assert "models/a -> models/b -> models/c -> models/a" in said


def test_a_file_as_an_editor_saved_it_works(home, make_project):
    text = "\ufeff# 模型\nx-base: &base\n  run: |\n    echo один\n    echo два\nmodels:\n  模型:\n"
    recipes = (text + "    <<: *base\n").replace("\n", "\r\n")
    home.register(make_project(None, {"vercd.yaml": recipes}))
    assert output_of(home, "models/模型") == "один\nдва\n"


def test_a_submodule_is_recorded_as_its_files(home, make_project):
    library = make_project(None, {"a": "inside\n"})
    project = make_project(model("cat lib/a", code=["lib"]))
    project.git("-c", "protocol.file.allow=always", "submodule", "add", library.folder, "lib")
    project.commit()
    home.register(project)
    assert output_of(home) == "inside\n"


def test_an_lfs_pointer_without_its_content_is_refused_by_name(home, make_project):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 9\n"
    files = {"big.bin": pointer, ".gitattributes": "*.bin filter=lfs\n"}
    project = make_project(model("true", code=["big.bin"]), files)
    assert "big.bin is a Git LFS pointer" in home.refuses("register", cwd=project.folder)


def test_an_untracked_script_gets_a_warning(home, make_project):
    project = make_project("models: {m: {run: python3 train.py}}", {"a": ""})
    project.write(files={"train.py": ""})
    assert "does not track: train.py" in home.run("register", cwd=project.folder).stderr


def test_a_repository_with_only_vercd_yaml_registers(home, make_project):
    assert home.register(make_project("models: {m: {run: 'true'}}")) == ["models/m/v1"]


def test_outside_a_project_it_says_what_is_missing(home, make_project):
    assert "git" in home.refuses("register")
    assert "no vercd.yaml" in home.refuses("register", cwd=make_project(None, {"a": ""}).folder)
