"""A pytest plugin that fails a test if any process wrote a sanitizer's report while it ran."""

import os
from contextlib import suppress
from pathlib import Path

import pytest

SANITIZER = os.environ.get("VERCD_SANITIZER") or "none"


def take_reports(folder):
    texts = []
    for path in sorted(folder.glob("report.*")):
        with suppress(FileNotFoundError):  # another worker has taken it
            texts.append(path.read_text(errors="replace")[:20_000])
            path.unlink()
    return texts


@pytest.fixture(scope="session")
def report_folders(tmp_path_factory):
    """This worker's own, and the one for processes that lose their environment."""
    own = tmp_path_factory.mktemp("reports")
    with pytest.MonkeyPatch.context() as patch:
        for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS"):
            patch.setenv(name, f"{os.environ.get(name, '')}:log_path='{own}/report'")
        patch.setenv("G_SLICE", "always-malloc")
        yield own, Path(os.environ["VERCD_BUILD"]) / "reports"


@pytest.fixture(autouse=SANITIZER != "none")
def no_sanitizer_report(report_folders):
    yield
    reports = [text for folder in report_folders for text in take_reports(folder)]
    if reports:
        pytest.fail("a sanitizer reported:\n" + "\n".join(reports), pytrace=False)


def pytest_collection_modifyitems(config, items):
    """Leaves out the tests that are marked for other builds."""

    def fits(item):
        return all(SANITIZER in mark.args for mark in item.iter_markers("sanitizer"))

    config.hook.pytest_deselected(items=[item for item in items if not fits(item)])
    items[:] = filter(fits, items)
