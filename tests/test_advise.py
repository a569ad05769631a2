"""Holds the advice on random scenarios against every layout of a grid."""

import os

import advice
import pytest
import runs
from batch import BINARY

# The seeds are consecutive, so that nobody chose them. The variable moves them, as it does Rust's.
FIRST_SEED = int(os.environ.get("CLUSTERSIM_TEST_SEED", "0"))
SEEDS = range(FIRST_SEED, FIRST_SEED + 6)
# A layout that costs this much more than the cheapest is never too close to call.
WIDEST_GAP = 1 / 9


@pytest.mark.parametrize("seed", SEEDS)
def test_the_search_is_within_2_percent_of_an_exhaustive_one(seed, monkeypatch):
    monkeypatch.setattr(runs, "BINARY", str(BINARY))
    trial = advice.random_trial(seed, "cpu", partitions=150, most_terms=1)

    assert trial.excess <= 0.02
    assert trial.price_of_simplicity < WIDEST_GAP
    if trial.should_keep:
        assert trial.keeps
