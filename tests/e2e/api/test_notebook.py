"""The example notebook, run as Jupyter runs it."""

import gzip
import json
import shutil
import sys
from pathlib import Path

import pytest
from harness import VERCD, Project, run, write_tree
from servers.common import REPOSITORY

ARCHIVES = "/usr/share/datasets/fashion-mnist"
IMAGES = 1000
EXECUTE = """
import sys, nbclient, nbformat
notebook = nbformat.read(sys.argv[1], 4)
nbclient.execute(notebook, startup_timeout=300)
nbformat.write(notebook, sys.argv[1])
"""


def first_images(folder):
    """The real archives, cut short."""
    files = {}
    for archive in Path(ARCHIVES).iterdir():
        with gzip.open(archive) as file:
            length = 16 + IMAGES * 28 * 28 if "images" in archive.name else 8 + IMAGES
            files[archive.name] = gzip.compress(file.read(length), 1)
    return write_tree(folder, files)


@pytest.mark.xdist_group("notebook")
def test_the_notebook_builds_what_it_opens_and_draws_it(home, mount, env, tmp_path):
    project = Project(tmp_path / "examples", env)
    shutil.copytree(REPOSITORY / "examples/fashion", project.folder / "fashion")
    recipes = project.folder / "fashion/vercd.yaml"
    recipes.write_text(recipes.read_text().replace(ARCHIVES, str(first_images(tmp_path / "raw"))))
    project.git("init", "-q", "-b", "main")
    project.commit()
    notebook = Path(shutil.copy(REPOSITORY / "examples/tour.ipynb", project.folder))
    tools = {"PATH": f"{VERCD.parent}:/usr/bin:/bin"}
    command = (sys.executable, "-c", EXECUTE, notebook)
    run(*command, env=home.env | tools, cwd=project.folder, timeout=380)

    cells = [cell for cell in json.loads(notebook.read_text())["cells"] if "outputs" in cell]
    shown = [[output.get("data", {}) for output in cell["outputs"]] for cell in cells]
    assert "".join(shown[0][-1]["text/html"]).count(">registered<") >= 3
    assert "built datasets/images/v1" in "".join(shown[1][0]["text/html"])
    assert str(mount / "datasets/images/v1") in "".join(shown[1][-1]["text/plain"])
    assert sum("image/png" in data for outputs in shown for data in outputs) == 2
    table = "".join(shown[4][-1]["text/plain"])
    assert table.count("metrics/accuracy/v") == 3 and "NaN" not in table
    assert home.state("metrics/accuracy/v3") == "built"
