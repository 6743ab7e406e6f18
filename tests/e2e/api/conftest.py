"""These tests need the tools that `make test-api` installs, and are collected only by it."""

import os

collect_ignore_glob = [] if os.environ.get("VERCD_API_TOOLS") else ["test_*.py"]
