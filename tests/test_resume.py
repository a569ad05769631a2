"""Runs that are stopped or killed, and resumed. CLUSTERSIM_TEST_KILLS sets how many kills."""

import os
import random
import signal
import time
from collections import Counter

import pyarrow.parquet
import pytest
from batch import STOPPED, call, contents, finish, manifest, start, wait_for

KILLS = int(os.environ.get("CLUSTERSIM_TEST_KILLS", 16))
SIGNALS = [signal.SIGTERM, signal.SIGUSR1, signal.SIGINT]
# Trials and variants come before the run itself, and there is an end table of rows.
RUN = ["run", "s.toml", "--sample=2", "--seeds=2", "--dump-rows"]
RESUME = [*RUN, "--out=out", "--resume"]
OFTEN = "--checkpoint-every=0.01"


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    call(folder, *RUN, "--out=out", "--device=cpu")
    return contents(folder / "out")


def stop(folder, sent, *options):
    running = start(folder, *RESUME, "--checkpoint-every=0", *options)
    wait_for((folder / "out.checkpoint").exists)
    running.send_signal(sent)
    return finish(running, STOPPED)


def test_kills_at_random_moments_all_resume_to_the_same_result(tmp_path, unbroken):
    chance = random.Random(os.environ.get("CLUSTERSIM_TEST_SEED", 0))
    out, workspace = tmp_path / "out", tmp_path / ".out.clustersim"
    # What a kill waits for, if it is not to fall at a random time.
    moments = {
        "writing a checkpoint": workspace / "checkpoint",
        "writing the result": workspace / "new/timeline.parquet",
        "any time": None,
    }
    began = time.monotonic()
    call(tmp_path, *RESUME, OFTEN, "--device=cpu")
    longest, kills, resumed = time.monotonic() - began, Counter(), 0

    while kills.total() < KILLS:
        sent = chance.choice([signal.SIGKILL] * 3 + SIGNALS)
        moment = chance.choices(list(moments), [2, 1, 4])[0]
        device = "gpu" if chance.random() < 0.15 else "cpu"
        running = start(tmp_path, *RESUME, OFTEN, f"--device={device}")
        time.sleep(chance.uniform(0, longest * (0.4 if device == "cpu" else 3)))
        while (sign := moments[moment]) and not sign.exists() and running.poll() is None:
            time.sleep(0.0001)
        running.send_signal(sent)
        _, errors = running.communicate()
        assert running.returncode in (0, STOPPED, -sent), errors
        if running.returncode:
            kills[sent.name, moment] += 1
        else:
            resumed += manifest(out)["resumes"]
        assert contents(out) == unbroken
        call(tmp_path, "report", "out")

    call(tmp_path, *RESUME, OFTEN, "--device=cpu")
    assert contents(out) == unbroken and resumed + manifest(out)["resumes"] > 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "s.toml"]
    print(f"{resumed} resumes", *sorted(kills.items()), sep="\n")


@pytest.mark.parametrize("sent", SIGNALS)
def test_a_signal_leaves_a_checkpoint_and_exit_code_75(tmp_path, unbroken, sent):
    assert "add --resume" in stop(tmp_path, sent, "--device=cpu")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.checkpoint", "s.toml"]
    call(tmp_path, *RUN, "--out=out", "--resume", "--device=cpu", "--threads=3", "--memory=60MB")
    assert contents(tmp_path / "out") == unbroken and manifest(tmp_path / "out")["resumes"] == 1
    assert pyarrow.parquet.read_table(tmp_path / "out/rows.parquet").num_rows == 3 * 32000


def test_a_checkpoint_of_another_run_is_refused_and_kept(tmp_path):
    stop(tmp_path, signal.SIGTERM)
    saved, scenario = (tmp_path / "out.checkpoint").read_bytes(), tmp_path / "s.toml"
    for other in ["--set=seed=1", "--only=rebuilt", "--set=load.0.writers=2"]:
        assert "another scenario" in call(tmp_path, *RESUME, other, code=2)
    assert "another --bracket" in call(tmp_path, *RESUME, "--bracket", code=2)
    text = scenario.read_text()
    scenario.write_text(text.replace("50000", "50001"))
    assert "another scenario" in call(tmp_path, *RESUME, code=2)
    assert (tmp_path / "out.checkpoint").read_bytes() == saved

    scenario.write_text(text + "# Only a comment.\n")
    call(tmp_path, *RESUME)
    assert manifest(tmp_path / "out")["resumes"] == 1
