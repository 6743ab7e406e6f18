"""`vercd split`, run on tables in a folder."""

import itertools
import json
from pathlib import Path

from harness import VERCD, run, write_tree

PARTS = ("train", "test", "validation")


def read_parts(folder):
    """Each id's part."""
    lists = {part: Path(folder, f"{part}.txt").read_text() for part in (*PARTS, "left_out")}
    pairs = [(name, part) for part, text in lists.items() for name in text.splitlines()]
    assert len(dict(pairs)) == len(pairs)
    return dict(pairs)


def table_of(tracks):
    """tracks has a list of (latitude, longitude) for each id."""
    rows = [
        f"{name},{time},{lat!r},{lon!r}\n"
        for name, track in tracks.items()
        for time, (lat, lon) in enumerate(track)
    ]
    return "log_id,time,lat,lon\n" + "".join(rows)


class Splitter:
    def __init__(self, folder, env):
        self.folder = folder
        self.env = env
        self.numbers = itertools.count(1)

    def run(self, index, *flags, **options):
        self.out = self.folder / f"out{next(self.numbers)}"
        if index is not None:
            write_tree(self.folder, {"index.csv": index})
            flags = ("--index", "index.csv", *flags)
        env = self.env | {"VERCD_OUT": str(self.out)}
        return run(VERCD, "split", *flags, cwd=self.folder, env=env, **options)

    def __call__(self, index, *flags):
        self.report = json.loads(self.run(index, *flags, "--json").stdout)
        return read_parts(self.out)

    def refuses(self, index, *flags, status=1):
        message = self.run(index, *flags, status=status).stderr
        assert not self.out.exists()
        return message

    def previous(self, **parts):
        """The flags for a previous split with these ids in each part."""
        lists = {f"{part}.txt": "\n".join(parts.get(part, [])) for part in PARTS}
        return "--previous", write_tree(self.folder / f"previous{next(self.numbers)}", lists)

    def tied_to(self, name, index, *flags):
        """The logs that may not be parted from one: all others go to test."""
        parts = self(index, *flags, "--ratios", "0/100/0", *self.previous(train=[name]))
        return {other for other, part in parts.items() if part == "train"}
