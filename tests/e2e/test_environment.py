"""The variables and tools that a recipe runs with."""

import errno
import os

from building import PYTHON, files_holding, model, output_of, spec
from harness import fails_with, run, write_tree

SECRET = "dummy-token-5f1c9a"


def read_log(mount):
    """Builds models/m by a read, which brings no variables of its own."""
    os.listdir(mount / "models/m/latest")
    return (mount / "meta/models/m/latest/log").read_text()


def test_a_read_builds_with_the_tools_of_register_and_nothing_else(make_home, make_project):
    home = make_home(OF_THE_DAEMON="1", JAVA_HOME="/of/the/daemon")
    mount = home.mount()
    tools = {"JAVA_HOME": "/jdk", "CUDA_HOME": "/cuda", "LC_TIME": "C", "PATH": "/usr/bin:/x"}
    own = {"MODE": "it's $HOME `a`\\"}
    project = make_project(model("env", env=own))
    home.register(project, env=tools | {"OTHER": "1", "PYTHONPATH": "/x"})
    seen = dict(line.split("=", 1) for line in read_log(mount).splitlines())
    assert (tools | own | {"PATH": "/usr/bin:/x:/vercd-build/bin"}).items() <= seen.items()
    assert not {"OF_THE_DAEMON", "OTHER", "PYTHONPATH", "VERCD_HOME"} & seen.keys()


def test_build_brings_its_own_tools(home, make_project):
    home.register(make_project(model("echo $JAVA_HOME")), env={"JAVA_HOME": "/old"})
    assert output_of(home, env={"JAVA_HOME": "/new"}) == "/new\n"


def test_params_and_config_arrive_as_written(home, make_project):
    recipes = """
    models:
      m:
        run: echo "$VERCD_PARAM_LR $VERCD_PARAM_BATCH_SIZE $VERCD_PARAM_ON"; cat "$VERCD_CONFIG"
        code: []
        config: configs/a.yaml
        params: {lr: 1e-3, batch-size: 010, on: no}
    """
    home.register(make_project(recipes, {"configs/a.yaml": "depth: 2\n"}))
    assert output_of(home) == "1e-3 010 no\ndepth: 2\n"


def test_a_passed_value_is_masked_and_never_reaches_the_disk(home, make_project):
    command = """echo "is $TOKEN, ${#TOKEN} long"; printf %s "${TOKEN::5}"; sleep 0.2
        echo "${TOKEN:5}"; mkfifo "$VERCD_OUT/$TOKEN" """
    home.register(make_project(model(command, pass_env=["TOKEN"])), env={"TOKEN": SECRET})
    assert SECRET not in home.refuses("build", "models/m")
    assert home.run("log", "models/m").stdout.startswith(f"is ***, {len(SECRET)} long\n***\n")
    assert SECRET not in home.run("show", "models/m", "--json").stdout
    home.run("stop")
    assert files_holding(home.folder, SECRET) == []


def test_a_passed_tool_variable_is_a_secret_to_the_fingerprint_too(home, make_project):
    recipes = model("true", pass_env=["CUDA_KEY"], fingerprint="echo key $CUDA_KEY")
    home.register(make_project(recipes), env={"CUDA_KEY": SECRET})
    home.run("build", "models/m")
    home.run("stop")
    assert files_holding(home.folder, SECRET) == []


def test_a_missing_passed_value_is_named_and_does_not_fail_the_version(home, make_project):
    project = make_project(model("echo ${#TOKEN}", pass_env=["TOKEN"]))
    assert "TOKEN is not set" in home.run("register", cwd=project.folder).stderr
    assert "pass_env names TOKEN" in home.refuses("build", "models/m")
    assert home.state("models/m") == "registered"
    assert output_of(home, env={"TOKEN": SECRET}) == f"{len(SECRET)}\n"


def test_a_changed_fingerprint_stops_the_build_and_makes_a_new_version(
    home, mount, make_project, gate, tmp_path
):
    packages = tmp_path / "packages"
    packages.write_text("numpy==1\n")
    project = make_project(model(gate.count, fingerprint=f"cat {packages}"))
    home.register(project)
    packages.write_text("numpy==2\n")
    with fails_with(errno.EIO):
        os.listdir(mount / "models/m/v1")
    assert "'numpy==2' here, where it printed 'numpy==1'" in home.refuses("build", "models/m")
    assert (home.state("models/m"), gate.runs) == ("registered", 0)
    assert "fingerprint changed" in home.run("register", "--build", cwd=project.folder).stdout
    assert gate.runs == 1


def test_a_failing_fingerprint_registers_nothing(home, make_project):
    project = make_project(model("true", fingerprint="echo no pip >&2; exit 9"))
    assert "status 9: no pip" in home.refuses("register", cwd=project.folder)
    assert home.states() == {}


def test_an_editable_install_in_the_checkout_imports_the_recorded_code(home, mount, make_project):
    files = {
        ".gitignore": ".venv\n*.egg-info\n__pycache__\n",
        "pyproject.toml": '[project]\nname = "mine"\nversion = "1"\n',
        "src/mine/__init__.py": "AGE = 'recorded'\n",
    }
    command = "python -c 'import mine, sys; print(mine.AGE, sys.prefix)'"
    recipe = {"run": command, "code": ["src"], "fingerprint": "python -m pip freeze --local"}
    project = make_project(spec({"models/m": recipe}), files)
    venv = project.folder / ".venv"
    run(PYTHON, "-m", "venv", "--system-site-packages", "--without-pip", venv)
    active = {"VIRTUAL_ENV": str(venv), "PATH": f"{venv}/bin:/usr/bin:/bin"}
    offline = ["--no-index", "--no-build-isolation", "--disable-pip-version-check"]
    run("python", "-m", "pip", "install", *offline, "-e", project.folder, env=home.env | active)
    home.register(project, env=active)
    write_tree(project.folder, {"src/mine/__init__.py": "AGE = 'newer'\n"})
    assert read_log(mount) == f"recorded {venv}\n"
