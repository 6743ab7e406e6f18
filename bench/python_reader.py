"""Reads a list of files with Python's plain open(). Usage: python_reader.py ROOT LIST SEED

It takes reader.c's list and prints what reader.c does. The clock stops while bytes are checked.
"""

import ctypes
import json
import random
import sys
from pathlib import Path
from time import perf_counter


def main() -> None:
    root, listing, seed = sys.argv[1:]
    xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    xxh3.argtypes, xxh3.restype = (ctypes.c_char_p, ctypes.c_size_t), ctypes.c_uint64
    lines = map(str.split, Path(listing).read_text().splitlines())
    files = [(f"{root}/{name}", int(digest, 16)) for digest, _, _, name in lines]
    random.Random(int(seed)).shuffle(files)
    seconds, size = 0.0, 0
    for path, digest in files:
        start = perf_counter()
        with open(path, "rb") as file:
            data = file.read()
        seconds += perf_counter() - start
        size += len(data)
        if xxh3(data, len(data)) != digest:
            sys.exit(f"wrong bytes in {path}")
    counts = {"pieces": len(files), "listed": len(files), "size": size}
    print(json.dumps({"walking": 0, "reading": seconds} | counts))


if __name__ == "__main__":
    main()
