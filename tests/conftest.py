"""The servers that all suites share, and the rule on skipped tests."""

import os

import pytest
from servers.hdfs import Hdfs
from servers.minio import Minio


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with Minio(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture(scope="session")
def hdfs(tmp_path_factory):
    with Hdfs(tmp_path_factory.mktemp("hdfs")) as server:
        yield server


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """Where everything is expected to run, as in CI, a skip is a failure."""
    report = (yield).get_result()
    if report.skipped and os.environ.get("VERCD_FORBID_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"skipped, which VERCD_FORBID_SKIPS forbids: {report.longrepr}"
