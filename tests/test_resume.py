"""Stops or kills runs, and resumes them. CLUSTERSIM_TEST_KILLS sets the number of kills."""

import os
import random
import signal
import time
from collections import Counter

import pyarrow.parquet
import pytest
from batch import REFUSED, STOPPED, call, contents, finish, manifest, names_in, start, wait_for

KILLS = int(os.environ.get("CLUSTERSIM_TEST_KILLS", 16))
# On each of these, a run saves a checkpoint and stops.
SIGNALS = [signal.SIGTERM, signal.SIGUSR1, signal.SIGINT]
# Trials and variants come before the run itself, and there is an end table of rows.
RUN = ["run", "s.toml", "--sample=2", "--seeds=2", "--dump-rows"]
RESUME = [*RUN, "--out=out", "--resume"]
CHECKPOINT_OFTEN = "--checkpoint-every=0.01"
# The share of the killed runs that use the GPU.
GPU_SHARE = 0.15
# A kill waits for up to this multiple of a whole run's time on the CPU. The GPU may be emulated.
LONGEST_WAIT = {"cpu": 0.4, "gpu": 3}


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    """Gives the files of a run that was never stopped."""
    folder = tmp_path_factory.mktemp("unbroken")
    call(folder, *RUN, "--out=out", "--device=cpu")
    return contents(folder / "out")


def stop(folder, signal_sent, *options):
    """Starts a run and signals it once it has a checkpoint. Returns all that it printed."""
    running = start(folder, *RESUME, "--checkpoint-every=0", *options)
    wait_for((folder / "out.checkpoint").exists)
    running.send_signal(signal_sent)
    return finish(running, STOPPED)


def kill(running, signal_sent, awaited_file):
    """Signals a run once `awaited_file` exists, or at once if it is None, and waits for its end.

    Returns whether the signal came in time to keep the run from succeeding.
    """
    if awaited_file:
        while not awaited_file.exists() and running.poll() is None:
            time.sleep(0.0001)

    running.send_signal(signal_sent)
    _, errors = running.communicate()
    assert running.returncode in (0, STOPPED, -signal_sent), errors
    return running.returncode != 0


def test_kills_at_random_moments_all_resume_to_the_same_result(tmp_path, unbroken):
    chance = random.Random(os.environ.get("CLUSTERSIM_TEST_SEED", 0))
    out = tmp_path / "out"
    workspace = tmp_path / ".out.clustersim"
    # A kill at each moment waits for this file, which shows that the moment has come.
    awaited_files = {
        "writing a checkpoint": workspace / "checkpoint",
        "writing the result": workspace / "new/timeline.parquet",
        "any time": None,
    }

    began = time.monotonic()
    call(tmp_path, *RESUME, CHECKPOINT_OFTEN, "--device=cpu")
    whole_seconds = time.monotonic() - began

    kills = Counter()
    resumes = 0
    while kills.total() < KILLS:
        signal_sent = chance.choice([signal.SIGKILL] * 3 + SIGNALS)
        moment = chance.choices(list(awaited_files), weights=[2, 1, 4])[0]
        device = "gpu" if chance.random() < GPU_SHARE else "cpu"

        running = start(tmp_path, *RESUME, CHECKPOINT_OFTEN, f"--device={device}")
        time.sleep(chance.uniform(0, whole_seconds * LONGEST_WAIT[device]))
        was_cut_short = kill(running, signal_sent, awaited_files[moment])
        if was_cut_short:
            kills[signal_sent.name, moment] += 1
        else:
            resumes += manifest(out)["resumes"]

        # However the run ended, the folder holds a whole result that can be read.
        assert contents(out) == unbroken
        call(tmp_path, "report", "out")

    call(tmp_path, *RESUME, CHECKPOINT_OFTEN, "--device=cpu")
    assert contents(out) == unbroken
    assert resumes + manifest(out)["resumes"] > 0
    assert names_in(tmp_path) == ["out", "s.toml"]
    print(f"{resumes} resumes", *sorted(kills.items()), sep="\n")


@pytest.mark.parametrize("signal_sent", SIGNALS)
def test_a_signal_leaves_a_checkpoint_and_exit_code_75(tmp_path, unbroken, signal_sent):
    assert "add --resume" in stop(tmp_path, signal_sent, "--device=cpu")
    assert names_in(tmp_path) == ["out.checkpoint", "s.toml"]

    # The run may be resumed with other resources.
    call(tmp_path, *RESUME, "--device=cpu", "--threads=3", "--memory=60MB")
    out = tmp_path / "out"
    assert contents(out) == unbroken
    assert manifest(out)["resumes"] == 1
    assert pyarrow.parquet.read_table(out / "rows.parquet").num_rows == 3 * 32000


def test_a_checkpoint_of_another_run_is_refused_and_kept(tmp_path):
    stop(tmp_path, signal.SIGTERM)
    checkpoint = tmp_path / "out.checkpoint"
    saved = checkpoint.read_bytes()

    for option in ["--set=seed=1", "--only=rebuilt", "--set=load.0.writers=2"]:
        assert "another scenario" in call(tmp_path, *RESUME, option, code=REFUSED)
    assert "another --bracket" in call(tmp_path, *RESUME, "--bracket", code=REFUSED)

    scenario = tmp_path / "s.toml"
    text = scenario.read_text()
    scenario.write_text(text.replace("50000", "50001"))
    assert "another scenario" in call(tmp_path, *RESUME, code=REFUSED)
    assert checkpoint.read_bytes() == saved

    scenario.write_text(text + "# Only a comment.\n")
    call(tmp_path, *RESUME)
    assert manifest(tmp_path / "out")["resumes"] == 1
