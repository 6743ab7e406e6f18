"""Writes made-up drives. Usage: generate.py FOLDER COUNT"""

import random
import sys
from pathlib import Path

folder, count = Path(sys.argv[1]), int(sys.argv[2])
for drive in range(count):
    chance = random.Random(drive)
    lines = ["time,speed,gap,brake"]
    for time in range(500):
        speed, gap = max(chance.randrange(-5, 40), 0), chance.randrange(80)
        lines.append(f"{time},{speed},{gap},{int(gap < 2 * speed)}")
    (folder / f"drive-{drive:03}.csv").write_text("\n".join(lines) + "\n")
