"""The web page, in headless Chromium."""

import base64
import json
import math
import os
import re
import shutil

import pytest
from building import WRITE, model, spec
from harness import DEADLINE, VERCD, write_tree
from playwright.sync_api import expect, sync_playwright

# One browser serves them all.
pytestmark = pytest.mark.xdist_group("page")
expect.set_options(timeout=DEADLINE * 1000)

FLAGS = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update"
TABS = ("overview", "lineage", "files", "code", "log", "validation", "changes", "history")
HOSTILE = "<img src=x onerror=alert(1)>'\"&amp;"
# Two pixels across, and one down.
GIF = base64.b64decode("R0lGODlhAgABAIAAAP8AAAAAACwAAAAAAgABAAACAgQKADs=")
MEASURE = """printf '{"score": %s}' "$(cat "$VERCD_IN_MODEL/w")" > "$VERCD_OUT/metrics.json" """
PIPELINE = {
    "datasets/d": WRITE,
    "models/m": {
        "run": 'echo training; echo "$VERCD_PARAM_LR" > "$VERCD_OUT/w"',
        "params": {"lr": "2"},
        "inputs": {"data": "datasets/d"},
        "validate": 'echo checking; grep -qx 2 "$VERCD_OUT/w"',
    },
    "metrics/q": {"run": MEASURE, "inputs": {"model": "models/m"}},
}


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=FLAGS.split()
        )


@pytest.fixture
def page(browser, home):
    """As `vercd ui` opens it. It must raise nothing, keep to its policy, and only GET its daemon."""
    link = home.json("ui")["url"]
    origin = link.partition("/#")[0]
    faults = []

    def on_request(request):
        if request.method != "GET" or not request.url.removeprefix("blob:").startswith(origin):
            faults.append(request)

    def on_console(message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            faults.append(message.text)

    with browser.new_context(base_url=origin, viewport={"width": 1280, "height": 800}) as context:
        context.set_default_timeout(DEADLINE * 1000)
        context.on("request", on_request)
        context.on("console", on_console)
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("dialog", lambda dialog: faults.append(dialog.message))
        page = context.new_page()
        page.goto(link)
        expect(page.locator("h1")).to_have_text("Overview")
        yield page
    assert faults == []


def visit(page, address):
    """Returns the page's content, once it has all been loaded."""
    page.evaluate("document.querySelector('main').replaceChildren(); history.pushState(0, '', '#')")
    page.goto(f"/#/{address}")
    page.wait_for_selector("main:has(*):not(:has(.loading))")
    return page.locator("main")


def cells(page, title):
    rows = page.locator(".card", has=page.locator("h2", has_text=title)).locator("tbody tr")
    return [[cell.strip() for cell in row.split("\t")] for row in rows.all_inner_texts()]


def node(page, ref):
    return page.locator(f'.node[aria-label^="{ref},"]')


def test_browsing_builds_nothing(page, home, make_project, gate):
    expect(page.locator(".empty")).to_contain_text("vercd register")
    recipes = PIPELINE | {"datasets/d": {"run": f"{gate.count}; {WRITE}", "code": ["a.py"]}}
    home.register(make_project(spec(recipes), {"a.py": "print(1)"}))
    expect(page.locator("main tbody tr")).to_have_count(3)
    entries = home.status()["log_entries"]
    for address in ("metrics", "metrics/q", "production", *(f"metrics/q/v1?tab={t}" for t in TABS)):
        expect(visit(page, address).locator(".failure")).to_have_count(0)
    expect(visit(page, "datasets/d/v1?tab=files&path=file")).to_contain_text("is not built")
    expect(visit(page, "datasets/d/v1?tab=code&path=a.py").locator("pre")).to_have_text("print(1)")
    status = home.status()
    assert (gate.runs, status["builds"], status["log_entries"]) == (0, [], entries)


def test_the_graph_and_the_log_follow_a_build(page, home, make_project, gate):
    slow = f"printf '10%%\\r\\033[1mstarted\\033[0m\\n'; {gate.hold}; echo ended; {WRITE}"
    broken = {"run": "exit 3", "inputs": {"data": "datasets/d"}}
    home.register(make_project(spec({"datasets/d": slow, "models/m": broken})))
    expect(node(page, "datasets/d/v1")).to_contain_text("registered")
    node(page, "models/m/v1").focus()
    home.start(VERCD, "build", "models/m")
    expect(node(page, "datasets/d/v1")).to_contain_text("building")
    expect(node(page, "models/m/v1")).to_contain_text("waiting")
    other = page.context.new_page()
    other.goto("/#/datasets/d/v1?tab=log")
    expect(other.locator(".log")).to_have_text("started")
    gate.open()
    expect(other.locator(".log")).to_have_text("started ended")
    expect(node(page, "models/m/v1")).to_contain_text("failed")
    expect(node(page, "models/m/v1")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator(".failure")).to_contain_text("exited with status 3")


def test_fifteen_levels_are_readable_and_can_be_walked_by_keyboard(page, home, make_project):
    recipes = {f"datasets/{side}0": WRITE for side in "abc"}
    for level in range(1, 15):
        inputs = {side: f"datasets/{side}{level - 1}" for side in "abc"} | {"first": "datasets/a0"}
        recipes |= {f"datasets/{side}{level}": {"run": WRITE, "inputs": inputs} for side in "abc"}
    home.register(make_project(spec(recipes)))
    main = visit(page, "datasets/a14/v1?tab=lineage")
    boxes = main.locator(".node").evaluate_all(
        "all => all.map(n => n.getBoundingClientRect().toJSON())"
    )
    assert len(boxes) == 43
    assert len({box["top"] for box in boxes}) == 15
    for i, a in enumerate(boxes):
        assert a["width"] > 150 and a["left"] > 232 and a["right"] < 1280
        assert all(
            a["top"] != b["top"] or abs(a["left"] - b["left"]) > a["width"] for b in boxes[:i]
        )
    expect(node(page, "datasets/a14/v1")).to_be_in_viewport()
    node(page, "datasets/a14/v1").focus()
    for _ in range(14):
        page.keyboard.press("ArrowUp")
    expect(page.locator(".node:focus b")).to_have_text(re.compile("^[abc]0$"))
    expect(main.locator(".node.dim")).to_have_count(2)

    for key in ("/", "b", "1", "3", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("h1")).to_have_text("datasets/b13")


def test_numbers_validation_and_releases_are_shown(page, home, make_project):
    project = make_project(spec(PIPELINE))
    home.register(project, "--build")
    home.register(project, "--build", "--set", "models/m:lr=10", "--set", "models/m:lr=1")
    home.run("validate", "models/m/v1")
    home.refuses("validate", "models/m/v2")
    for number in ("1.9", "1.10"):
        home.run("promote", "models/m/v1", "shop/m", number)
    home.run("deprecate", "production/shop/m/1.10")

    main = visit(page, "metrics/q")
    first, second, third = (float(dot.get_attribute("cy")) for dot in main.locator("circle").all())
    assert (third - first) / (first - second) == pytest.approx(1 / 8)
    main.get_by_label("Plot by").select_option("lr")
    expect(main.locator(".chart > text:not(.tick)")).to_have_text(["1", "2", "10"])
    main.get_by_role("button", name="score").click()
    expect(main.get_by_role("button", name="score ↓")).to_be_focused()
    page.reload()
    expect(main.get_by_label("Plot by")).to_have_value("lr")
    assert cells(page, "Side by side")[0] == ["metrics/q/v2", "models/m/v2", "10", "10+8"]

    for text in ("echo training", "data = datasets/d/v1", "lr = 2", str(home.store), "1 file, 2 B"):
        expect(visit(page, "models/m/latest")).to_contain_text(text)
    expect(visit(page, "models/m/v2?tab=validation")).to_contain_text("Validation failed")
    expect(main.locator(".log")).to_contain_text("checking")
    visit(page, "models/m/v2?tab=changes")
    assert cells(page, "Recipe") == [["params", "lr", "2", "10"]]
    visit(page, "production")
    assert [row[:3] for row in cells(page, "production/shop/m")] == [
        ["1.10", "deprecated", "models/m/v1"],
        ["1.9", "latest", "models/m/v1"],
    ]
    expect(visit(page, "production/shop/m/latest?tab=log").locator(".log")).to_have_text("training")


def test_files_are_paged_and_previewed(page, home, tmp_path):
    files = {f"many/{i:02}": str(i) for i in range(60)} | {
        "pictures/a.gif": GIF,
        "pictures/b.pgm": b"P5\n# gray\n2 1\n255\n\x0a\xc8",
        "binary": b"\0\1",
        "long.txt": "x" * 300_000,
        os.fsdecode(b"odd \xff%41#?&/f"): "inside",
    }
    home.add("datasets/d", write_tree(tmp_path / "data", files))
    main = visit(page, "datasets/d/v1?tab=files&path=many")
    main.get_by_role("link", name="Next").click()
    expect(main).to_contain_text("51 to 60 of 60")
    main.get_by_role("link", name="57").click()
    expect(main.locator("pre")).to_have_text("57")
    with page.expect_download() as download:
        main.get_by_role("button", name="Download").click()
    assert download.value.path().read_text() == "57"

    expect(visit(page, "datasets/d/v1?tab=files&path=pictures").locator("canvas")).to_have_count(2)
    pixels = "all => all.map(c => [...c.getContext('2d').getImageData(0, 0, 1, 1).data])"
    assert main.locator("canvas").evaluate_all(pixels) == [[255, 0, 0, 255], [10, 10, 10, 255]]
    expect(visit(page, "datasets/d/v1?tab=files&path=binary")).to_contain_text("neither text")
    expect(visit(page, "datasets/d/v1?tab=files&path=long.txt")).to_contain_text("first 256.0 KiB")
    visit(page, "datasets/d/v1?tab=files").get_by_role("link", name="odd").click()
    main.get_by_role("link", name="f", exact=True).click()
    page.reload()
    expect(main.locator("pre")).to_have_text("inside")
    expect(main.locator("h2")).to_have_text("Files/odd \ufffd%41#?&/f")


def test_hostile_names_logs_and_content_stay_text(page, home, make_project):
    numbers = {HOSTILE: 1, "__proto__": 2, "text": HOSTILE, "none": math.nan, "huge": -1.7e308}
    files = {
        f"x/{HOSTILE}": HOSTILE,
        "x/a\u202egnp.exe": "",
        "x/a.svg": "<svg xmlns='http://www.w3.org/2000/svg' onload='alert(1)'/>",
        "x/svg.png": "<svg xmlns='http://www.w3.org/2000/svg' onload='alert(2)'/>",
        "x/metrics.json": json.dumps(numbers),
    }
    keys = {"code": ["x/"], "description": HOSTILE, "params": {"p": HOSTILE}}
    command = 'echo "$VERCD_PARAM_P"; cp x/* "$VERCD_OUT"'
    project = make_project(model(WRITE))
    home.register(project)
    project.commit(model(command, **keys), files)
    home.register(project, "--build")
    home.run("annotate", "models/m", f"note={HOSTILE}")
    for address in ("", *(f"/v2?tab={t}" for t in ("overview", "log", "changes", "files"))):
        main = visit(page, f"models/m{address}")
        expect(main.locator(".card", has_text=HOSTILE).first).to_be_visible()
        expect(main.locator("img, .failure")).to_have_count(0)
    expect(main).to_contain_text("a\\u202egnp.exe")
    main.get_by_role("link", name=HOSTILE).click()
    expect(main.locator("pre")).to_have_text(HOSTILE)
    for name in ("a.svg", "svg.png"):
        shown = visit(page, f"models/m/v2?tab=files&path={name}").locator("pre")
        expect(shown).to_have_text(files[f"x/{name}"])
    expect(visit(page, "<b>x")).to_contain_text("There is no page for <b>x")


def test_the_page_says_what_is_wrong_and_what_to_do(page, home):
    assert "token" not in page.url
    expect(visit(page, "models/gone/v1").locator(".failure").first).to_contain_text(
        "does not exist"
    )
    token = home.json("ui")["url"].partition("#token=")[2]
    page.goto("/#token=wrong")
    expect(page.locator("main")).to_contain_text("Run vercd ui for a new link")
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("Overview")
    home.run("stop")
    expect(page.get_by_role("alert")).to_contain_text("The daemon does not answer")


def test_the_theme_follows_the_system_until_it_is_switched(page):
    light, dark = "rgb(245, 246, 248)", "rgb(17, 20, 25)"
    expect(page.locator("body")).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", dark)
    page.get_by_role("button", name="Light or dark").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", light)
