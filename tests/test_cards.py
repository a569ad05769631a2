"""Several GPUs, and lost ones. Each is lavapipe behind a driver that calls it an NVIDIA card."""

import json

import pytest
from batch import call, contents, manifest, mock_cards

SWEEP = ["sweep", "s.toml", "--seeds=4", "--only=no key", "--set=end=1day"]


@pytest.fixture(scope="module")
def cards(tmp_path_factory):
    return mock_cards(tmp_path_factory.mktemp("cards"))


def test_only_allotted_cards_are_listed(cards, tmp_path):
    def listed(**variables):
        printed = call(tmp_path, "devices", "--json", env=cards | variables)
        return [adapter["name"] for adapter in json.loads(printed)]

    first, second = listed()
    assert [listed(CUDA_VISIBLE_DEVICES=number) for number in "01"] == [[first], [second]]
    assert listed(CUDA_VISIBLE_DEVICES="GPU-02020202-0202") == ["mock card 2"]
    assert listed(SLURM_JOB_ID="7") == listed(CUDA_VISIBLE_DEVICES="") == []


def test_a_lost_card_leaves_a_run_that_the_cpu_finishes(cards, tmp_path):
    lost = cards | {"CUDA_VISIBLE_DEVICES": "GPU-01", "LOST": "1", "LOST_AT": "25"}
    assert "run again with --resume" in call(tmp_path, "run", "s.toml", env=lost, code=1)
    call(tmp_path, "run", "s.toml", "--resume", "--device=cpu")
    call(tmp_path, "run", "s.toml", "--out=unbroken", "--device=cpu")
    assert contents(tmp_path / "results/s") == contents(tmp_path / "unbroken")
    assert manifest(tmp_path / "results/s")["resumes"] == 1


def test_a_sweep_uses_every_card_and_outlives_one(cards, tmp_path):
    def used(out, **variables):
        call(tmp_path, *SWEEP, f"--out={out}", env=cards | variables)
        return {manifest(run)["device"]["name"] for run in tmp_path.glob(f"{out}/runs/*")}

    assert used("sound") == {"mock card 1", "mock card 2"}
    assert used("lost", LOST="1", LOST_AT="2") == {"mock card 2"}
    assert contents(tmp_path / "lost") == contents(tmp_path / "sound")
