"""Runs the core job in CUB, by compiling with_cub.cu with nvcc and calling it."""

import ctypes
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import job
import numpy as np

SOURCE = Path(__file__).with_suffix(".cu")
# A run takes about a millisecond, so the best of many is taken, as `clustersim bench` does.
RUNS = 20


@cache
def compiled(rows: int) -> ctypes.CDLL:
    """Compiles the job for this machine's card, and loads it."""
    key_stream = job.stream_of("key")
    definitions = {
        "ROWS": rows,
        "PARTITION_ROWS": job.PARTITION_ROWS,
        "KEY_STREAM": f"{key_stream}ull",
        "KEY_LOW_STREAM": f"{job.low_stream(key_stream)}ull",
        "A_STREAM": f"{job.stream_of('a')}ull",
        "B_STREAM": f"{job.stream_of('b')}ull",
    }
    command = ["nvcc", "-O3", "-arch=native", "--shared", "-Xcompiler=-fPIC", str(SOURCE)]
    command += [f"-D{name}={value}" for name, value in definitions.items()]

    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "with_cub.so")
        subprocess.run([*command, "-o", str(library)], check=True)
        return ctypes.CDLL(str(library))


def run_once(shape: str, rows: int) -> job.Timing:
    """Times one run, up to when the bounds are on the host."""
    library = compiled(rows)
    shape_number = list(job.KEYS).index(shape)
    bounds = np.zeros((rows // job.PARTITION_ROWS, 2 * len(job.COLUMNS)), dtype=np.int64)
    address = ctypes.c_void_p(bounds.ctypes.data)

    start = time.perf_counter()
    generate_error = library.generate(shape_number)
    generated = time.perf_counter()
    sort_error = library.sort(shape_number, address)
    finished = time.perf_counter()
    if generate_error or sort_error:
        sys.exit(f"CUDA gave the error {generate_error or sort_error}")

    answer = job.spelled(shape, [tuple(partition) for partition in bounds.tolist()])
    return job.Timing(generated - start, finished - generated, answer)


def run(shape: str, rows: int) -> job.Timing:
    """Times the core job with its buffers allocated and its code loaded."""
    timings = [run_once(shape, rows) for _ in range(RUNS)]
    return min(timings, key=lambda timing: timing.generate_seconds + timing.sort_seconds)
