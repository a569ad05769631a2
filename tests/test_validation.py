"""The published cases, on sparse samples."""

import pytest
import runs
import validation

# docs/validation.md explains each.
MISSES = {
    ("A4", "Overlaps"),
    ("B2", "Deepest partition"),
    ("B3", "Credits after loading"),
    ("B5", "The service's credits after that sort"),
    ("C2", "Bytes written, spread over concentrated"),
}


@pytest.fixture(autouse=True)
def debug_build(monkeypatch):
    monkeypatch.setattr(runs, "BINARY", "target/debug/clustersim")


def test_every_figure_is_within_its_target_but_the_stated_misses():
    results = validation.results("cpu", quick=True)
    assert {(own.case.label, own.figure.name) for own in results if not own.is_hit} == MISSES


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
