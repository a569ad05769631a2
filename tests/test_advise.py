"""The advice, against every layout of a grid."""

import advice
import pytest
import runs


@pytest.mark.parametrize(("seed", "keeps"), [(0, False), (14, True)])
def test_the_search_is_within_2_percent_of_an_exhaustive_search(seed, keeps, monkeypatch):
    monkeypatch.setattr(runs, "BINARY", "target/debug/clustersim")
    trial = advice.random_trial(seed, "cpu", partitions=150, most_terms=1)
    assert trial.excess <= 0.02
    assert trial.price_of_simplicity < 1 / 9, "a gap of 10% is never too close to call"
    assert trial.keeps == trial.should_keep == keeps
