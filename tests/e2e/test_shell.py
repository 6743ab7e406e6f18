"""vercd shell: a build's sandbox, by hand."""

import pytest
from building import Terminal, processes_named, spec
from harness import VERCD, eventually

PROMPT = r"\(models/m/v1\) \S+[#$] "


@pytest.fixture
def project(home, make_project):
    recipes = {
        "datasets/d": 'echo data > "$VERCD_OUT/a"',
        "models/m": {
            "run": "sh train.sh",
            "code": ["train.sh"],
            "params": {"lr": 3},
            "inputs": {"d": "datasets/d"},
        },
    }
    project = make_project(spec(recipes), {"train.sh": "echo committed"})
    home.register(project)
    return project


def test_it_has_the_inputs_and_the_work_trees_code_and_records_nothing(home, project):
    project.write(files={"train.sh": 'cat "$VERCD_IN_D/a"; echo $VERCD_PARAM_LR; exit 7'})
    command = 'touch litter "$VERCD_OUT/file" "$VERCD_STATE/file"; sh train.sh'
    done = home.run("shell", "models/m", "-c", command, cwd=project.folder, status=7)
    assert done.stdout == "data\n3\n"
    assert home.states() == {"datasets/d/v1": "built", "models/m/v1": "registered"}
    assert not (project.folder / "litter").exists()
    eventually(lambda: not list(home.folder.glob("cache/*/benches/*")))


def test_it_reads_commands_from_a_pipe(home, project):
    assert home.run("shell", "models/m", input="sh train.sh").stdout == "committed\n"


def test_ctrl_c_and_job_control_work_and_the_terminal_comes_back(home, project, tmp_path):
    name = f"{tmp_path}/sleeper"
    with Terminal(home, "bash", "--norc", cwd=project.folder) as terminal:
        terminal.type(f"{VERCD} shell models/m\n")
        terminal.expect(PROMPT)
        terminal.type(f"(exec -a {name} sleep 600)\n")
        eventually(lambda: processes_named(name))
        terminal.type("\x1a")
        terminal.expect(f"(?s)Stopped.*{PROMPT}")
        terminal.type("kill %1; sh -c 'echo a$((1))b; exec sleep 600'\n")
        terminal.expect("a1b")
        terminal.type("\x03")
        terminal.expect(PROMPT)
        terminal.type("exit 5\n")
        terminal.expect(r"bash-[\d.]+[#$] ")
        terminal.type("echo status $?\n")
        terminal.expect("status 5")
        assert "bash: " not in terminal.text


def test_ctrl_c_goes_to_a_command_that_handles_it(home, project):
    command = "trap 'echo saved; exit 6' INT; echo ready; while :; do sleep 0.05 || :; done"
    with Terminal(home, VERCD, "shell", "models/m", "-c", command) as terminal:
        terminal.expect("ready")
        terminal.type("\x03")
        terminal.expect("saved")
        assert terminal.wait() == 6


def test_added_data_has_no_shell(home, project):
    home.add("sources/s", project.folder / "train.sh")
    assert "no build to open" in home.refuses("shell", "sources/s")
