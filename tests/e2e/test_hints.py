"""The usual mistakes are answered with what was likely meant."""

from building import WRITE, model, spec

RECIPES = {"models/classifier": {"run": WRITE, "params": {"rate": "1", "layers": "8,8"}}}


def test_a_mistyped_ref_is_answered_with_the_one_like_it(home, make_project):
    home.register(make_project(spec(RECIPES)))
    home.run("tag", "models/classifier", "baseline")
    for typed, meant, status in (
        ("models/clasifier", "models/classifier?", 1),
        ("models/Classifier/v1", "models/classifier/v1?", 1),
        ("datasets/classifier", "models/classifier?", 1),
        ("models/classifier/1", "models/classifier/v1?", 1),
        ("models/classifier/lastest", "models/classifier/latest?", 1),
        ("models/classifier/basline", "models/classifier/baseline?", 1),
        ("model/classifier", "models/classifier?", 2),
        ("models/classifier:v1", "as in models/classifier/v1", 2),
        ("shop/classifier", "starts with production/", 2),
    ):
        assert home.refuses("show", typed, status=status).endswith(f" {meant}\n")
    for command in ("build", "ls", "compare", "history"):
        assert "Did you mean models/classifier?" in home.refuses(command, "models/clasifier")
    for typed in ("models/detector", "models/classifier/2", "models/classifier/ready"):
        assert "you mean" not in home.refuses("show", typed)


def test_a_wrong_input_is_answered_with_the_right_one(home, make_project):
    project = make_project(spec(RECIPES))
    for typed, hint in (
        ("models/clasifier", "Did you mean models/classifier?"),
        ("~/data", "name it under 'sources'"),
        ("s3://bucket/data", "name it under 'sources'"),
    ):
        project.write(spec(RECIPES | {"metrics/score": {"run": WRITE, "inputs": {"m": typed}}}))
        assert hint in home.refuses("register", cwd=project.folder)


def test_a_sweep_names_the_param_meant_and_warns_of_a_list(home, make_project):
    project = make_project(spec(RECIPES))

    def said(setting, status=0):
        words = ("register", "--dry-run", "--set", f"models/classifier:{setting}")
        return home.run(*words, cwd=project.folder, status=status).stderr

    assert "did you mean 'rate'?" in said("rat=2", status=1)
    assert "gets '2,3' as one value" in said("rate=2,3")
    assert "warning" not in said("layers=4,4")


def test_register_warns_of_variables_and_metrics_that_will_be_missing(home, make_project):
    command = (
        "echo $VERCD_PARAM_L_R ${VERCD_PARAM_X:-1} $VERCD_IN_DTA ${VERCD_PARAM_N} $VERCD_IN_DTA"
    )
    checks = [{"key": "a", "min": 1, "in": name} for name in ("metrics/score", "metrics/scor")]
    recipe = {"run": command, "params": {"l-r": "1"}, "checks": checks}
    project = make_project(spec({"models/m": recipe, "metrics/score": WRITE}))
    said = home.run("register", cwd=project.folder).stderr
    warnings = [line for line in said.splitlines() if line.startswith("warning: vercd.yaml:")]
    names = ("$VERCD_IN_DTA,", "$VERCD_PARAM_N,", "metrics/scor,")
    assert all(name in line for name, line in zip(names, warnings, strict=True))


def test_a_build_that_leaves_no_files_says_where_they_go(home, make_project):
    home.register(make_project(spec({"models/lost": "echo 1 > weights", "models/kept": WRITE})))
    assert "models/lost/v1 has no files" in home.run("build", "models/lost").stderr
    assert "warning" not in home.run("build", "models/kept").stderr
    assert "it has no files" in home.run("validate", "models/lost", status=1).stdout


def test_a_failed_build_gives_its_cause_once_and_says_that_a_fix_is_registered(home, make_project):
    home.register(make_project(model("echo broken; exit 3")))
    said = home.refuses("build", "models/m")
    assert "broken\n" in said and said.count("status 3") == 1 and "'vercd register'" in said


def test_a_wrong_choice_is_named_as_its_option_is(home):
    assert "'state' cannot be 'bilt'" in home.refuses("ls", "--state", "bilt", status=2)


def test_a_mistyped_option_is_answered_with_the_one_like_it(home):
    assert "did you mean --dry-run?" in home.refuses("gc", "--json", "--dryrun", status=2)
    assert "you mean" not in home.refuses("gc", "--frobnicate", status=2)
    assert "as in: vercd tag models/" in home.refuses("tag", status=2)


def test_a_mistyped_or_foreign_command_is_answered_with_ours(home):
    for typed, meant in (("regster", "register"), ("umount", "unmount"), ("rollback", "deprecate")):
        assert f"did you mean 'vercd {meant}'?" in home.refuses(typed, status=2)
    assert "'vercd --help' lists them" in home.refuses("frobnicate", status=2)
