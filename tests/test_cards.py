"""Tests runs and sweeps on several GPUs, and on ones that fail in some way.

Each card is lavapipe behind mock_card.c, a driver that calls it an NVIDIA card.
"""

import json
import os

import pytest
from batch import FAILED, ROOT, call, contents, manifest, mock_cards

# Where Vulkan's validation layer is installed.
VALIDATION = ROOT / ".venv/vulkan"
SWEEP = ["sweep", "s.toml", "--seeds=4", "--only=no key", "--set=end=1day", "--device=gpu"]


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
    printed = call(tmp_path, "run", "s.toml", "--device=gpu", env=losing_card, code=FAILED)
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


def test_a_card_that_does_no_work_fails_its_self_test(cards, tmp_path):
    printed = call(
        tmp_path, "run", "s.toml", "--device=gpu", env=cards | {"IDLE": "1"}, code=FAILED
    )
    assert "self-test" in printed
    assert not (tmp_path / "results/s").exists()


def test_auto_leaves_a_short_run_to_the_cpu(cards, tmp_path):
    call(tmp_path, "run", "s.toml", env=cards | {"LOST": "1", "LOST_AT": "1"})
    assert manifest(tmp_path / "results/s")["device"]["engine"] == "cpu"


def test_a_card_that_refuses_memory_makes_rows_spill(cards, tmp_path):
    # Each load is stored in 16 MB. They need no cut, so that lavapipe is quick over them.
    (tmp_path / "s.toml").write_text("""
        start = 2027-01-01
        end = "20 hours"
        table = { row_bytes = 1, partition_size = 4000000 }
        columns.key = "seq8()"
        load = [{ every = "1 hour", rows = 4000000 }]
        layout = [{ sort_on_load = "key" }]
    """)
    shared_card = cards | {"REFUSES_PAST": str(300 * 2**20)}
    call(tmp_path, "run", "s.toml", "--device=gpu", "--memory=1GB", env=shared_card)
    assert manifest(tmp_path / "results/s")["device"]["spilled_rows"] > 0

    call(tmp_path, "run", "s.toml", "--out=roomy", "--device=gpu", "--memory=1GB", env=cards)
    assert manifest(tmp_path / "roomy")["device"]["spilled_rows"] == 0
    assert contents(tmp_path / "results/s") == contents(tmp_path / "roomy")


@pytest.mark.skipif(not VALIDATION.exists(), reason="scripts/test installs it with micromamba")
@pytest.mark.parametrize("setting", ["existing.rows=400", "table.row_bytes=20000"])
def test_vulkan_finds_no_hazard_between_dispatches(setting, tmp_path):
    validated = os.environ | {
        "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
        "VK_LAYER_PATH": str(VALIDATION / "share/vulkan/explicit_layer.d"),
        "LD_LIBRARY_PATH": str(VALIDATION / "lib"),
        "VK_LAYER_VALIDATE_SYNC": "1",
        "VK_LAYER_SYNCVAL_SHADER_ACCESSES_HEURISTIC": "1",
        "VK_LOADER_DEBUG": "layer",
    }
    run = ["run", "s.toml", "--device=gpu", "--set=end=2 days", f"--set={setting}"]
    printed = call(tmp_path, *run, env=validated)
    assert 'Inserted device layer "VK_LAYER_KHRONOS_validation"' in printed
    assert "SYNC-HAZARD" not in printed


def test_bench_checks_and_times_both_engines(tmp_path):
    cases = json.loads(call(tmp_path, "bench", "--rows=300", "--json"))["cases"]
    assert len(cases) == 6
    for case in cases:
        assert case["gpu"]["engine"]["dispatches"] > 0
        assert case["cpu"]["engine"]["rows_sorted"] > case["rows"]
