"""Tests runs and sweeps on several GPUs, and on ones that are lost as they work.

Each card is lavapipe behind mock_card.c, a driver that calls it an NVIDIA card.
"""

import json

import pytest
from batch import FAILED, call, contents, manifest, mock_cards

SWEEP = ["sweep", "s.toml", "--seeds=4", "--only=no key", "--set=end=1day"]


@pytest.fixture(scope="module")
def cards(tmp_path_factory):
    """Gives an environment that has two mock cards."""
    return mock_cards(tmp_path_factory.mktemp("cards"))


def test_only_allotted_cards_are_listed(cards, tmp_path):
    def listed(**variables):
        printed = call(tmp_path, "devices", "--json", env=cards | variables)
        return [adapter["name"] for adapter in json.loads(printed)]

    first, second = listed()
    assert listed(CUDA_VISIBLE_DEVICES="0") == [first]
    assert listed(CUDA_VISIBLE_DEVICES="1") == [second]
    assert listed(CUDA_VISIBLE_DEVICES="GPU-02020202-0202") == ["mock card 2"]

    # A job that was allotted no card sees none.
    assert listed(SLURM_JOB_ID="7") == []
    assert listed(CUDA_VISIBLE_DEVICES="") == []


def test_a_lost_card_leaves_a_run_that_the_cpu_finishes(cards, tmp_path):
    losing_card = cards | {"CUDA_VISIBLE_DEVICES": "GPU-01", "LOST": "1", "LOST_AT": "25"}
    printed = call(tmp_path, "run", "s.toml", env=losing_card, code=FAILED)
    assert "run again with --resume" in printed

    call(tmp_path, "run", "s.toml", "--resume", "--device=cpu")
    call(tmp_path, "run", "s.toml", "--out=unbroken", "--device=cpu")
    assert contents(tmp_path / "results/s") == contents(tmp_path / "unbroken")
    assert manifest(tmp_path / "results/s")["resumes"] == 1


def test_a_sweep_uses_every_card_and_outlives_one(cards, tmp_path):
    def cards_used(out, **variables):
        """Runs the sweep into `out`, and returns the names of the cards that finished its runs."""
        call(tmp_path, *SWEEP, f"--out={out}", env=cards | variables)
        return {manifest(run)["device"]["name"] for run in tmp_path.glob(f"{out}/runs/*")}

    assert cards_used("sound") == {"mock card 1", "mock card 2"}
    assert cards_used("lost", LOST="1", LOST_AT="2") == {"mock card 2"}
    assert contents(tmp_path / "lost") == contents(tmp_path / "sound")
