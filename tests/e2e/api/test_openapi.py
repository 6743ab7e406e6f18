"""Holds the server to its OpenAPI document, with schemathesis.

No generated request goes to an operation that takes a path, a URL, a port, a command or variables,
so none can make the daemon reach beyond its home. Those are called with values written here.
"""

import json
import re
import sys
from pathlib import Path

import pytest
import schemathesis
from harness import run, write_tree
from schemathesis.specs.openapi import checks
from serving import serve

RECIPES = """
models:
  m:
    run: echo 1 >$VERCD_OUT/weights
    params: {lr: 0.1}
    inputs: {data: sources/s}
    validate: "true"
  unbuilt:
    run: "false"
metrics:
  score:
    run: >-
      echo '{"accuracy": 0.5, "loss": NaN}' >$VERCD_OUT/metrics.json
    inputs: {model: models/m}
"""
VERSION = "/v1/{kind}/{name}/{version}"
RELEASE = "/v1/production/{namespace}/{name}/{release}"
# All that generated requests may give. A new argument is not fuzzed until it is listed here.
HARMLESS = {
    *[
        "refs",
        "under",
        "state",
        "validation",
        "lifecycle",
        "tag",
        "where",
        "limit",
        "after",
        "of",
        "schedule",
    ],
    *[
        "all",
        "baseline",
        "keys",
        "sort",
        "ascending",
        "last",
        "follow",
        "code",
        "Range",
        "If-Range",
    ],
    *["description", "values", "name", "number", "undo", "pin", "dry_run", "min_age"],
    *["trust_store", "with_built", "validate"],
}


@pytest.fixture
def project(make_project):
    return make_project(RECIPES)


@pytest.fixture
def api(home, project, tmp_path):
    api = serve(home)
    for name in ("s", "spare"):
        home.add(f"sources/{name}", write_tree(tmp_path / name, {"f": name, "d/g": ""}))
    home.register(project)
    home.run("build", "metrics/score")
    home.run("validate", "models/m")
    home.run("promote", "models/m", "shop/m", "1.0")
    return api


def operations_of(document):
    for path, item in document["paths"].items():
        yield from ((method, path, item[method]) for method in item.keys() - {"parameters"})


def is_harmless(method, path, operation):
    body = operation.get("requestBody", {}).get("content", {}).get("application/json", {})
    names = {parameter["name"] for parameter in operation.get("parameters", [])}
    if path.endswith(("/files", "/content")):
        names.remove("path")  # within a version
    names |= body.get("schema", {}).get("properties", {}).keys()
    return names <= HARMLESS and path != "/v1/daemon"


@pytest.mark.xdist_group("fuzzing")
def test_generated_requests_get_the_answers_that_the_document_promises(api, env, tmp_path):
    document = api.get("/v1/openapi.json").json()
    chosen = [one[2]["operationId"] for one in operations_of(document) if is_harmless(*one)]
    assert {"read_file", "annotate", "compare", "collect"} <= set(chosen)
    assert not {"register", "add", "export", "build", "mount", "stop", "open_page"} & set(chosen)
    folder = write_tree(tmp_path / "fuzzing", {"openapi.json": json.dumps(document)})
    done = run(
        *(Path(sys.executable).parent / "schemathesis", "run", "openapi.json", "--url", api.url),
        *("--header", f"Authorization: Bearer {api.token}", "--max-redirects", 0),
        *(f"--include-operation-id={name}" for name in chosen),
        # The document cannot say which text is a REF.
        *("--checks", "all", "--exclude-checks", "positive_data_acceptance"),
        *("--phases", "examples,coverage,fuzzing", "--max-examples", 20, "--seed", 1),
        *("--suppress-health-check", "all", "--no-color"),
        env=env | {"SCHEMATHESIS_HOOKS": "fuzzing_hooks", "PYTHONPATH": str(Path(__file__).parent)},
        cwd=folder,
        timeout=380,
    )
    assert f"Tested: {len(chosen)}\n" in done.stdout, done.stdout
    assert int(re.search(r"(\d+) generated", done.stdout)[1]) > 1000


def list_calls(document, project, tmp_path):
    """(method, path, its version, arguments), in an order in which each succeeds."""
    model, folder = {"refs": ["models/m/v1"]}, str(project.folder)
    for ref in ("models/m/v1", "production/shop/m/1.0"):
        yield from (("GET", end, ref, {}) for end in ("", "/files", "/log", "/graph", "/impact"))
        yield "GET", "/content", ref, {"path": "weights"}
        yield "PATCH", "", ref, {"description": "text", "values": {"a": "b", "c": None}}
    yield "POST", "/tags", "models/m/v1", {"tag": "best"}
    yield "DELETE", "/tags", "models/m/v1", {"tag": "best"}
    yield "POST", "/validate", "models/m/v1", {}
    yield "POST", "/reproduce", "models/m/v1", {"upstream": True}
    yield "POST", "/promote", "models/m/v1", {"name": "shop/m", "number": "1.1"}
    yield "POST", "/v1/register", None, {"folder": folder, "set": ["models/m:lr=1"]}
    yield "POST", "/v1/add", None, {"artifact": "sources/spare", "path": folder + "/vercd.yaml"}
    yield "POST", "/v1/plan", None, {"refs": ["models/unbuilt"]}
    yield "POST", "/v1/build", None, {"refs": ["metrics/score/v2"], "who": "a test"}
    yield "POST", "/v1/abort", None, {"refs": ["models/held"]}
    yield "POST", "/v1/validate", None, model
    yield "GET", "/v1/diff", None, {"refs": ["models/m/v1", "models/m/v2"]}
    yield "GET", "/v1/compare", None, {"refs": ["metrics/score"], "baseline": "metrics/score/v1"}
    yield "POST", "/v1/prefetch", None, model | {"pin": True}
    yield from (("POST", path, None, model) for path in ("/v1/unpin", "/v1/evict", "/v1/verify"))
    yield "POST", "/v1/export", None, model | {"url": str(tmp_path / "exported")}
    yield "POST", "/v1/replicate", None, model | {"url": str(tmp_path / "replica")}
    schedule = {"name": "yearly", "cron": "0 0 29 2 *", "folder": folder}
    yield "POST", "/v1/schedules", None, schedule | {"refs": ["models/m"]}
    yield "POST", "/v1/schedules/run", None, {"name": "yearly"}
    yield "PUT", "/v1/mount", None, {}
    for method, path, operation in operations_of(document):
        needs = any(parameter.get("required") for parameter in operation.get("parameters", []))
        if method == "get" and "{" not in path and not needs:
            yield "GET", path, None, {}
    yield "DELETE", "/v1/schedules", None, {"name": "yearly"}
    yield "DELETE", "/v1/mount", None, {}
    yield "POST", "/v1/deprecate", None, {"refs": ["sources/spare/v1"]}
    yield "POST", "/v1/retire", None, {"refs": ["sources/spare/v1"]}
    yield "POST", "/v1/delete", None, {"refs": ["sources/spare/v1"]}
    yield "DELETE", "", "sources/spare/v2", {}
    yield "POST", "/v1/gc", None, {"min_age": 0}
    yield "POST", "/v1/ui", None, {}
    yield "PATCH", "/v1/daemon", None, {"jobs": 3}


def test_every_operation_succeeds_in_the_form_that_the_document_gives(
    api, home, project, make_project, gate, tmp_path
):
    home.register(make_project(f"models:\n  held:\n    run: {gate.hold}\n"))
    home.run("build", "models/held", "--detach", "--jobs", 4)
    gate.await_runs()
    document = api.get("/v1/openapi.json").json()
    schema = schemathesis.openapi.from_dict(document)
    schema.validate()
    left = {(method.upper(), path) for method, path, _ in operations_of(document)}
    for method, path, ref, arguments in list_calls(document, project, tmp_path):
        prefix = "" if ref is None else RELEASE if ref.startswith("production/") else VERSION
        parts = (ref or "").removeprefix("production/").split("/")
        case = schema[prefix + path][method].Case(
            path_parameters=dict(zip(re.findall(r"{(\w+)}", prefix), parts)),
            **{"query" if method in ("GET", "DELETE") else "body": arguments},
        )
        response = case.call(api.url, headers={"Authorization": f"Bearer {api.token}"})
        assert response.status_code == 200, (method, path, response.text)
        case.validate_response(
            response, checks=[checks.content_type_conformance, checks.response_schema_conformance]
        )
        left.discard((method, prefix + path))
    # The commands shell and stop call these two, which end without an answer.
    endless = {("POST", "/v1/shell"), ("DELETE", "/v1/daemon")}
    assert {one for one in left if not one[1].startswith(RELEASE)} == endless
