"""Every relative link and anchor in the Markdown files leads somewhere."""

import os
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

from servers.common import REPOSITORY

FENCED = re.compile(r"^ *```.*?^ *```", re.MULTILINE | re.DOTALL)


def pages():
    for folder, folders, files in os.walk(REPOSITORY):
        folders[:] = [name for name in folders if name != "build" and not name.startswith(".")]
        yield from (Path(folder, name) for name in files if name.endswith(".md"))


def anchors(page):
    headings = re.findall(r"^#+ +(.*)", FENCED.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", text.strip().lower()).replace(" ", "-") for text in headings}


def broken_links(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCED.sub("", page.read_text()))
    for link in re.findall(r"\]\(([^)\s]+)", prose):
        url = urlsplit(link)
        target = page.parent / unquote(url.path) if url.path else page
        if url.scheme:
            continue
        if not target.exists() or (url.fragment and url.fragment not in anchors(target)):
            yield link


def test_a_missing_file_and_a_missing_heading_are_found(tmp_path):
    page = tmp_path / "a.md"
    page.write_text("# One, `two`\n[a](#one-two) [b](a.md#three) [`c`](b.md) `[d](c.md)`\n")
    assert list(broken_links(page)) == ["a.md#three", "b.md"]


def test_every_relative_link_resolves():
    assert REPOSITORY / "README.md" in pages()
    assert [f"{page}: {link}" for page in pages() for link in broken_links(page)] == []
