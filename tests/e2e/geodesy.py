"""Distances between tracks by brute force, with none of the geometry that `vercd split` uses."""

import itertools

import numpy as np

EARTH_RADIUS = 6_371_008.8


def sample(track, step):
    """Points in space at most `step` metres apart along a track of (latitude, longitude)."""
    lat, lon = np.radians(np.array(track, dtype=float)).T
    ends = np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], axis=1)
    points = [ends[:1]]
    for a, b in itertools.pairwise(ends):
        count = int(np.linalg.norm(b - a) * EARTH_RADIUS / step) + 2
        points.append(np.linspace(a, b, count)[1:])
    points = np.concatenate(points)
    return points / np.linalg.norm(points, axis=1, keepdims=True) * EARTH_RADIUS


def distances(tracks, step):
    """For each pair of ids, in both orders, its least distance in metres: up to `step` too long."""
    samples = {name: sample(track, step) for name, track in tracks.items()}
    found = {}
    for first, a in samples.items():
        for second, b in samples.items():
            if first < second:
                near, far = a - a[0], b - a[0]
                squares = (near**2).sum(1)[:, None] + (far**2).sum(1) - 2 * near @ far.T
                found[first, second] = found[second, first] = max(squares.min(), 0) ** 0.5
    return found


def travel(start, north, east):
    """The place that many metres from start, on the plane that touches the Earth there."""
    lat, lon = np.radians(start)
    up = np.array([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
    eastward = np.array([-np.sin(lon), np.cos(lon), 0])
    x, y, z = up * EARTH_RADIUS + np.cross(up, eastward) * north + eastward * east
    return float(np.degrees(np.arctan2(z, np.hypot(x, y)))), float(np.degrees(np.arctan2(y, x)))
