"""Adds SYNTHETIC drive logs to logs/. No vehicle recorded them, and the places mean nothing.

A log is a GPS track and some hundred frames, each with the sensors' view of the one road user ahead,
and with the truth: what it was, where it went, and how the driver braked.
"""

import argparse
import json
import shutil
from pathlib import Path

import numpy as np
from lib.logs import LABELS, Array

FRAMES = 200
USUAL_MIX, SKEWED_MIX = (0.6, 0.25, 0.15), (0.05, 0.9, 0.05)
# For each label: length and height in metres, reflectivity, speed, and acceleration.
TRAITS = np.array([[4.2, 1.5, 0.6, 10, 0.5], [0.6, 1.7, 0.3, 1, -0.5], [1.7, 1.7, 0.4, 5, 0]])
CAUTION = np.array([10, 22, 16])  # the gap in metres that the driver keeps
METRES_PER_DEGREE = 111_195


def drive_route(rng: np.random.Generator) -> Array:
    """Time, latitude and longitude, every ten seconds, in one of 36 districts."""
    headings = rng.uniform(0, 2 * np.pi) + np.cumsum(rng.normal(0, 0.5, FRAMES // 10))
    steps = 80 * np.column_stack([np.cos(headings), np.sin(headings)])
    metres = 4000 * rng.integers(0, 6, 2) + rng.uniform(-300, 300, 2) + np.cumsum(steps, axis=0)
    degrees = metres / METRES_PER_DEGREE / np.array([1, np.cos(np.radians(30))])
    return np.column_stack([10 * np.arange(len(steps)), degrees + np.array([30, -40])])


def observe(rng: np.random.Generator, mix: tuple[float, ...]) -> tuple[Array, Array]:
    """What the sensors saw, and the truth."""
    label = rng.choice(len(LABELS), FRAMES, p=mix)
    traits = TRAITS[label]
    speed, gap = rng.uniform(3, 14, FRAMES), rng.uniform(15, 60, FRAMES)
    closing = speed - traits[:, 3] * rng.uniform(0.6, 1.4, FRAMES)
    later_gap = gap - 2 * closing + 2 * traits[:, 4]
    braking = np.clip((CAUTION[label] - later_gap) / 4, 0, 5)
    exact = np.column_stack([traits[:, :3], gap, closing, speed])
    seen = exact + rng.normal(0, [0.45, 0.15, 0.08, 0.5, 0.3, 0.05], exact.shape)
    return seen, np.column_stack([label, later_gap, braking])


def write_table(path: Path, header: str, rows: Array) -> None:
    np.savetxt(path, rows, fmt="%.8g", delimiter=",", header=header, comments="")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, help="how many logs to add")
    parser.add_argument("--skewed", action="store_true", help="nearly all pedestrians")
    parser.add_argument("--route-of", metavar="LOG", help="drive where this log did")
    arguments = parser.parse_args()

    logs = Path(__file__).parent / "logs"
    if arguments.route_of and not (logs / arguments.route_of).is_dir():
        parser.error(f"{logs} has no {arguments.route_of}")
    last = max((int(log.name.split("-")[1]) for log in logs.glob("synthetic-*")), default=0)
    for number in range(last + 1, last + 1 + arguments.count):
        rng = np.random.default_rng(number)
        log = logs / f"synthetic-{number:04}"
        log.mkdir(parents=True)
        (log / "about.json").write_text(json.dumps({"synthetic": True, "seed": number}) + "\n")
        write_table(log / "gps.csv", "time,lat,lon", drive_route(rng))
        if arguments.route_of:
            shutil.copy(logs / arguments.route_of / "gps.csv", log)
        seen, truth = observe(rng, SKEWED_MIX if arguments.skewed else USUAL_MIX)
        write_table(log / "sensors.csv", "length,height,reflectivity,gap,closing,speed", seen)
        write_table(log / "truth.csv", "label,later_gap,braking", truth)
    print(f"Added {arguments.count} synthetic logs to {logs}")


if __name__ == "__main__":
    main()
