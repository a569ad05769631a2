"""Holds the simulation against the published cases, on sparse samples of their rows."""

import pytest
import runs
import validation
from batch import BINARY

# The known misses, each with the largest relative error that it may have. docs/validation.md
# explains them. Lower a bound when the model improves.
MISSES = {
    ("A4", "Overlaps"): 0.64,
    ("B2", "Deepest partition"): 0.34,
    ("B3", "Credits after loading"): 0.39,
    ("B5", "The service's credits after that sort"): 1.0,
    ("C2", "Bytes written, spread over concentrated"): 13.3,
}


@pytest.fixture(autouse=True)
def debug_build(monkeypatch):
    """Makes the benchmarks' code run the debug build, in place of the release one."""
    monkeypatch.setattr(runs, "BINARY", str(BINARY))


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
    results = validation.results("cpu", quick=True)
    bracketed = [result for result in results if result.figure.bracketed]
    assert len(bracketed) == 5

    for result in bracketed:
        figure = result.figure
        assert min(result.bracket) <= figure.published <= max(result.bracket), figure.name


def test_the_fastest_key_scans_least():
    races = validation.races(validation.run_case("c1-key-choice", "cpu", 4000))
    assert all(race.winner in race.leaders for race in races)
    assert [len(race.leaders) for race in races] == [3, 1, 3, 1]


def test_a_trickle_rests_shallow_for_few_rewrites_whatever_the_key():
    states = validation.at_rest("cpu", loads=10_000)
    for key, state in states.items():
        assert state.depth < 9, key
        assert state.rewrites < 12, key

    assert 3 < states["time, 2% late"].depth < 5
    assert states["one value"] == validation.RestingState(depth=1, rewrites=0)
