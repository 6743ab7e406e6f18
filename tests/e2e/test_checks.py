"""`checks:`, which bound a version's numbers."""

import json
from math import inf, nan

import pytest
from building import spec

RELEASE = "production/shop/m"


def writing(file, numbers, checks):
    run = f'echo "$VERCD_PARAM_N" > "$VERCD_OUT/{file}"'
    return {"run": run, "params": {"n": json.dumps(numbers)}, "checks": checks}


def validate(home, ref):
    """The steps that are checks."""
    done = home.run("validate", ref, "--json", status=None)
    (report,) = json.loads(done.stdout)["versions"]
    steps = [step for step in report["steps"] if "check" in step]
    assert (done.returncode == 0) == report["passed"] == all(step["passed"] for step in steps)
    assert home.show(ref)["report"]["steps"] == report["steps"]
    return steps


@pytest.fixture
def dataset(home, make_project):
    project = make_project(None)

    def register(numbers, checks, file="stats.json"):
        project.write(spec({"datasets/d": writing(file, numbers, checks)}))
        return home.register(project, "--build")[0]

    return register


@pytest.fixture
def scored(home, make_project):
    """Registers a model, with metrics that hold the numbers that it is given."""
    project = make_project(None)

    def register(numbers, checks, *flags, **metrics):
        measure = 'cp "$VERCD_IN_M/weights" "$VERCD_OUT/metrics.json"'
        recipes = {
            "models/m": writing("weights", numbers, [c | {"in": "metrics/e"} for c in checks]),
            "metrics/e": {"run": measure, "inputs": {"m": "models/m"}} | metrics,
        }
        project.write(spec(recipes))
        return home.register(project, *flags)

    return register


# Before, after, the bounds, and what the failure says.
CASES = [
    (0, 0.9, {"min": 0.9, "max": 0.9}, None),
    (0, 0.89, {"min": 0.9}, "is 0.89, below the min of 0.9"),
    (0, -1, {"max": -2}, "above the max of -2"),
    (0, nan, {"min": 0}, "is NaN"),
    (0, inf, {"max": 5}, "above the max"),
    (0, None, {"min": 0}, "is not a number"),
    (0, "good", {"min": 0}, "is not a number"),
    (0, {}, {"min": 0}, "no key of datasets/d/v2 matches"),
    (0, {"a": 1, "b": [1, 9]}, {"max": 5}, ".b.1 is 9"),
    (0.8, 0.75, {"max_drop": 0.05}, None),
    (0.8, 0.7499, {"max_drop": 0.05}, "fell from 0.8 to 0.7499, past the max_drop of 0.05"),
    (0.8, 5, {"max_drop": 0}, None),
    (5, 1, {"max_rise": 0}, None),
    (5, 6, {"max_rise": 0}, "rose from 5 to 6"),
    (100, 110, {"max_change": "10%"}, None),
    (100, 111, {"max_change": "10 %"}, "rose"),
    (100, 89, {"max_change": "10%"}, "fell"),
    (-100, -105, {"max_drop": "10%"}, None),
    (0, 0, {"max_change": "10%"}, None),
    (0, 1e-9, {"max_change": "1000%"}, "rose from 0"),
    (nan, 1, {"max_drop": 1}, "no change that can be measured"),
    (inf, 1, {"max_drop": "10%"}, "no change that can be measured"),
    ({"a": 1, "b": 1}, {"a": 1}, {"max_drop": 5}, ".b is missing"),
    ({"a": 1}, {"a": 1, "b": 1}, {"max_drop": 5}, "the baseline has no such number"),
    (10, 9, {"min": 9.5, "max_drop": 5}, "below the min"),
]


def test_each_bound_passes_just_what_it_should(home, dataset):
    dataset({f"k{i:02}": case[0] for i, case in enumerate(CASES)}, [])
    ref = dataset(
        {f"k{i:02}": case[1] for i, case in enumerate(CASES)},
        [{"key": f"k{i:02}*"} | case[2] for i, case in enumerate(CASES)],
    )
    for step, case in zip(validate(home, ref), CASES, strict=True):
        assert step["passed"] == (case[3] is None) and (case[3] or "") in step["detail"], case


def test_the_baseline_is_the_previous_version_that_is_ready(home, dataset):
    checks = [{"key": "labels.*", "max_change": "20%"}]
    (first,) = validate(home, dataset({"labels": {"car": 100}}, checks))
    assert first["passed"] and "no baseline yet" in first["detail"] and "baseline" not in first
    for count, passes in [(200, False), (201, False), (110, True)]:
        (step,) = validate(home, dataset({"labels": {"car": count}}, checks))
        assert (step["passed"], step["baseline"]) == (passes, "datasets/d/v1")
    assert home.show("datasets/d")["report"]["baselines"] == ["datasets/d/v1"]
    assert "baseline" not in validate(home, "datasets/d/v1")[0]


def test_with_no_baseline_yet_the_numbers_must_still_be_there(home, dataset):
    checks = [{"key": key, "max_change": 1} for key in ("typo", "loss")]
    steps = validate(home, dataset({"loss": nan}, checks))
    assert [step["passed"] for step in steps] == [False, False]
    assert "there are loss" in steps[0]["detail"]
    (step,) = validate(home, dataset({"a": 1}, [{"key": "a", "min": 0}], file="other.json"))
    assert not step["passed"] and "stats.json" in step["detail"]


def test_a_named_baseline_is_never_the_version_itself_unless_fixed(home, dataset):
    dataset({"a": 1}, [])
    names = ["datasets/d/ready", "datasets/d", "datasets/d/v2", "datasets/typo", "datasets/d/tag"]
    checks = [{"key": "a", "max_change": 0, "baseline": name} for name in names]
    steps = validate(home, dataset({"a": 2}, checks))
    assert [(step["passed"], step.get("baseline")) for step in steps] == [
        (False, "datasets/d/v1"),
        (False, "datasets/d/v1"),
        (True, "datasets/d/v2"),
        (False, None),
        (False, None),
    ]


def test_a_model_that_gains_overall_but_regresses_once_cannot_be_promoted(home, scored):
    checks = [{"key": "*", "max_drop": 0.02, "baseline": RELEASE}]
    scored({"all": 0.8, "night": 0.7}, checks)
    assert f"no baseline yet in {RELEASE}" in validate(home, "models/m")[0]["detail"]
    home.run("promote", "models/m", "shop/m", "1.0")
    scored({"all": 0.9, "night": 0.6}, checks)
    scored({"all": 0.9, "night": 0.7}, checks)

    (step,) = validate(home, "models/m/v2")
    assert step["detail"].startswith("night fell from 0.7 to 0.6")
    used = [step[key] for key in ("version", "baseline", "baseline_version")]
    assert used == ["metrics/e/v2", f"{RELEASE}/1.0", "metrics/e/v1"]
    assert "failed validation" in home.refuses("promote", "models/m/v2", "shop/m", "1.1")
    assert home.state("metrics/e/v3") == "registered"

    assert validate(home, "models/m/v3")[0]["passed"]
    home.run("promote", "models/m/v3", "shop/m", "1.1")
    assert validate(home, "models/m/v3")[0]["baseline"] == f"{RELEASE}/1.0"
    assert "vercd validate models/m/v3" in home.refuses("validate", RELEASE)


def test_a_mistyped_release_is_not_taken_for_one_that_is_yet_to_come(home, make_project):
    project = make_project(None)

    def judge(name, baseline):
        checks = [{"key": "a", "max_drop": 0, "baseline": f"production/{baseline}"}]
        project.write(spec({f"models/{name}": writing("metrics.json", {"a": 1}, checks)}))
        return validate(home, home.register(project)[0])[0]

    assert judge("radar", "cars/radar")["passed"]
    home.run("promote", "models/radar", "cars/radar", "1.0")
    for name, baseline, said in [
        ("radar", "fleet/sensor", "models/radar is released as production/cars/radar"),
        ("deeper", "cars/rdaar", "did you mean production/cars/radar?"),
        ("deeper", "Cars/Radar/latest", "did you mean production/cars/radar?"),
    ]:
        step = judge(name, baseline)
        assert not step["passed"] and said in step["detail"]
    assert judge("lidar", "cars/lidar")["passed"]
    home.run("promote", "models/radar/v1", "fleet/sensor", "1.0")
    assert validate(home, "models/radar/v2")[0]["passed"]


def test_a_model_must_have_passed_against_the_release_that_it_replaces(home, scored):
    checks = [{"key": "a", "max_drop": 0, "baseline": RELEASE}]
    for score in (5, 4, 6):
        scored({"a": score}, checks)
    home.run("validate", "models/m/v1", "models/m/v2", "models/m/v3")
    home.run("promote", "models/m/v1", "shop/m", "1.0")
    for ref in ("models/m/v2", "models/m/v3"):
        assert f"checked against {RELEASE}/1.0" in home.refuses("promote", ref, "shop/m", "1.1")
    home.run("validate", "models/m/v2", "models/m/v3", status=1)
    assert "failed validation" in home.refuses("promote", "models/m/v2", "shop/m", "1.1")
    home.run("promote", "models/m/v3", "shop/m", "1.1")
    assert f"checked against {RELEASE}/1.1" in home.refuses(
        "promote", "models/m/v1", "shop/m", "1.2"
    )


def test_each_model_of_a_sweep_is_judged_by_its_own_metrics(home, scored):
    checks = [{"key": "a", "max_drop": 0}]
    scored({"a": 5}, checks)
    home.run("build", "models/m")
    scored({"a": 5}, checks, *(f'--set=models/m:n={{"a": {n}}}' for n in (4, 6)))
    reports = home.json("validate", "models/m/v2", "models/m/v3", status=1)["versions"]
    steps = [report["steps"][-1] for report in reports]
    assert [(s["passed"], s["version"], s["baseline_version"]) for s in steps] == [
        (False, "metrics/e/v2", "metrics/e/v1"),
        (True, "metrics/e/v3", "metrics/e/v1"),
    ]


def test_metrics_that_are_absent_or_fail_pass_nothing(home, scored):
    checks = [{"key": "a", "min": 0}]
    scored({"a": 1}, checks, "models/m")
    assert "no version of metrics/e has models/m/v1" in validate(home, "models/m")[0]["detail"]
    scored({"a": 1}, checks, run="exit 4")
    assert "metrics/e/v1 failed" in validate(home, "models/m")[0]["detail"]
    scored({"a": 1}, checks)
    assert validate(home, "models/m")[0]["passed"]


def test_an_experiment_on_the_metrics_does_not_vouch_for_a_model(home, scored):
    checks = [{"key": "a", "min": 5}]
    lenient = writing("metrics.json", {"a": 1}, [])
    del lenient["checks"]
    scored({}, checks, **lenient)
    assert scored({}, checks, '--set=metrics/e:n={"a": 9}', **lenient) == ["metrics/e/v2"]
    (step,) = validate(home, "models/m")
    assert (step["passed"], step["version"]) == (False, "metrics/e/v1")


def test_metrics_of_another_model_that_only_compare_with_this_one_are_not_its_own(home, scored):
    checks = [{"key": "a", "min": 5}]
    scored({"a": 1}, checks)
    scored({"a": 9}, checks, inputs={"m": "models/m", "champion": "models/m/v1"})
    (step,) = validate(home, "models/m/v1")
    assert (step["passed"], step["version"]) == (False, "metrics/e/v1")


def graded(skill, bonus, **more):
    """A model, and metrics that add a bonus to its skill, as easier test data would."""
    checks = [{"key": "score", "in": "metrics/e", "max_drop": 0}]
    grade = f'echo "{{\\"score\\": $(($(cat "$VERCD_IN_X/weights") + {bonus}))}}"'
    recipe = {"run": f'{grade} > "$VERCD_OUT/metrics.json"', "inputs": {"x": "models/m"}}
    return {"models/m": writing("weights", skill, checks), "metrics/e": recipe | more}


def test_an_easier_test_cannot_hide_a_worse_model(home, make_home, make_project):
    project = make_project(spec(graded(5, 0)))
    home.register(project, "--build")
    project.write(spec(graded(4, 10)))
    home.register(project)
    for _ in range(2):
        (step,) = validate(home, "models/m")
        assert step["detail"].startswith("score fell from 15 to 14")
        assert step["baseline_version"] == "metrics/e/v3"
    assert home.show("metrics/e")["ref"] == "metrics/e/v2"
    assert "metrics/e/v4" not in home.states()

    project.write(spec(graded(4, 20)))
    home.register(project, "--build")
    other = make_home(VERCD_STORE=str(home.store))
    assert "metrics/e/v5 was registered" in other.refuses("validate", "models/m")
    assert "fell from 25 to 24" in other.run("validate", "models/m", "--yes", status=1).stdout


def test_metrics_of_a_models_predictions_are_not_compared_with_themselves(home, make_project):
    project = make_project(None)
    predict = {"run": 'cp "$VERCD_IN_M/weights" "$VERCD_OUT"', "inputs": {"m": "models/m"}}
    for skill in (5, 4):
        recipes = graded(skill, 0, inputs={"m": "models/m", "x": "datasets/predictions"})
        project.write(spec(recipes | {"datasets/predictions": predict}))
        home.register(project, "--build")
    assert validate(home, "models/m")[0]["detail"].startswith("score fell from 5 to 4")


def test_a_baseline_from_before_the_metrics_existed_is_measured(home, make_project):
    project = make_project(spec({"models/m": writing("weights", 5, [])}))
    home.register(project, "--build")
    project.write(spec(graded(6, 0)))
    home.register(project)
    (step,) = validate(home, "models/m")
    assert step["passed"]
    assert home.show(step["baseline_version"])["inputs"] == {"x": "models/m/v1"}
