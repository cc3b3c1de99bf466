"""Each mistake that the emulator claims to catch, in a plain CUDA program."""

import re
import signal
import subprocess
from pathlib import Path

import pytest

from emulated_gpu.build import environment
from support import shell

pytestmark = pytest.mark.nvcc


@pytest.fixture
def case(once):
    gpus = environment()

    def build(folder):
        folder.mkdir()
        cuda, source = gpus["CUDA_HOME"], Path(__file__).with_name("program.cu")
        shell.run(cuda / "bin/nvcc", "-arch=sm_80", f"-L{cuda}/lib", source, cwd=folder)

    program, env = once("emulated-program", build) / "a.out", shell.environment(gpus)
    return lambda name: subprocess.run([program, name], env=env, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("name", "output"),
    [
        ("a launch", "cudaSuccess 7 7 7 7"),
        ("cooperation", "cudaSuccess 3 16 4 64"),
        ("rounding", "cudaSuccess 1 1 2 2147483647"),
        ("divergence", "cudaSuccess 1 6 0 0"),
        ("a variable", "cudaSuccess 10 21 0 0"),
        # These mistakes show as wrong values,
        ("the default stream", "cudaSuccess 0 0 0 0"),
        ("a kernel that is a loop", "cudaSuccess 1 1 1 1"),
        ("pinned memory that changes before its copy", "cudaSuccess 2 0 0 0"),
        # and these as CUDA's errors.
        ("too many threads", "cudaErrorInvalidConfiguration 0 0 0 0"),
        ("more threads than its bounds", "cudaErrorInvalidValue 0 0 0 0"),
        ("too much shared memory", "cudaErrorInvalidValue 0 0 0 0"),
        ("no blocks", "cudaErrorInvalidConfiguration 0 0 0 0"),
        ("another GPU's stream", "cudaErrorInvalidResourceHandle 0 0 0 0"),
        ("too much memory", "cudaErrorMemoryAllocation 0 0 0 0"),
    ],
)
def test_the_result(case, name, output):
    assert case(name).stdout == output


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("a host pointer", "the kernel _Z3SetPi uses a host pointer"),
        ("another GPU's memory", "the kernel _Z3SetPi uses the memory of another GPU"),
        ("a misaligned address", "the kernel _Z3SetPi uses a misaligned address"),
        ("an overrun of shared memory", "OverrunShared.* overruns its shared memory"),
        ("a lane that never comes", "MissingLane.* waits for a lane that never comes"),
        ("a copy the wrong way", "a copy does not go the way that it says"),
        ("a second free", "frees memory that is not allocated"),
        ("a lacking function", "lacks the function cudaMallocManaged"),
        ("a lacking instruction", "has `pmevent 1`, which the emulator lacks"),
        ("a lacking modifier", "has `add.sat.s32 .*`, which the emulator lacks"),
        ("a lacking call", "calls vprintf, which the emulator lacks"),
    ],
)
def test_it_aborts_and_says_why(case, name, words):
    done = case(name)
    assert done.returncode == -signal.SIGABRT
    assert re.search(f"^emulated GPU: .*{words}", done.stderr)


def test_the_host_cannot_read_a_gpus_memory(case):
    assert case("the host reads a GPU's memory").returncode == -signal.SIGSEGV
