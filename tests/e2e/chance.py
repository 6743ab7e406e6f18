"""Seeds for the tests that make random choices.

VERCD_SEEDS=7 picks another seed, and VERCD_SEEDS=100-199 a hundred. A test's name holds its seed.
"""

import os

import pytest


def seeds(usual):
    """Runs a test for each chosen seed, or else for 1 to usual."""
    first, _, last = (os.environ.get("VERCD_SEEDS") or f"1-{usual}").partition("-")
    return pytest.mark.parametrize("seed", range(int(first), int(last or first) + 1))
