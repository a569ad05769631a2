"""The advice, against every layout of a grid."""

import advice
import pytest
import runs


@pytest.mark.parametrize("seed", [0, 2])
def test_the_advice_is_within_2_percent_of_an_exhaustive_search(seed, monkeypatch):
    monkeypatch.setattr(runs, "BINARY", "target/debug/clustersim")
    trial = advice.random_trial(seed, "cpu", partitions=150, most_terms=1)
    assert trial.excess <= 0.02
    assert trial.keeps == trial.should_keep
