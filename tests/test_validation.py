"""The published cases, on sparse samples."""

import pytest
import runs
import validation

# The known misses, each with the largest relative error that it may have. docs/validation.md
# explains them. Lower a bound when the model improves.
MISSES = {
    ("A4", "Overlaps"): 0.64,
    ("B2", "Deepest partition"): 0.34,
    ("B3", "Credits after loading"): 0.38,
    ("B5", "The service's credits after that sort"): 1.0,
    ("C2", "Bytes written, spread over concentrated"): 13.3,
}


@pytest.fixture(autouse=True)
def debug_build(monkeypatch):
    monkeypatch.setattr(runs, "BINARY", "target/debug/clustersim")


def test_every_figure_is_within_its_target_but_the_stated_misses():
    results = validation.results("cpu", quick=True)
    misses = {(result.case.label, result.figure.name) for result in results if not result.is_hit}
    assert misses == set(MISSES)


@pytest.mark.parametrize("miss", MISSES)
def test_a_known_miss_gets_no_worse(miss):
    results = validation.results("cpu", quick=True)
    errors = {(result.case.label, result.figure.name): result.error for result in results}
    assert abs(errors[miss]) <= MISSES[miss]


def test_the_eager_and_the_lazy_service_bracket_the_evidence():
    bracketed = [own for own in validation.results("cpu", quick=True) if own.figure.bracketed]
    assert len(bracketed) == 5
    for own in bracketed:
        assert min(own.bracket) <= own.figure.published <= max(own.bracket), own.figure.name


def test_the_fastest_key_scans_least():
    races = validation.races(validation.run_case("c1-key-choice", "cpu", 4000))
    assert all(race.winner in race.leaders for race in races)
    assert [len(race.leaders) for race in races] == [3, 1, 3, 1]


def test_a_trickle_rests_shallow_for_few_rewrites_whatever_the_key():
    found = validation.at_rest("cpu", 10_000)
    assert all(depth < 9 and rewrites < 12 for depth, rewrites in found.values())
    assert 3 < found["time, 2% late"][0] < 5 and found["one value"] == (1, 0)
