"""What the header does with a pool or a stream that a later TensorFlow might give it."""

import pytest

from support.portable import CHECKS
from support.shell import run
from tf_build_ext._model import PUBLIC_HEADERS

pytestmark = pytest.mark.compiler

OWN_THREADS = "1000 items on own threads"
NO_STREAM = "error 12, This TensorFlow's GPU device is not one whose stream the op can find"
EXPECTED = {
    "no pool": OWN_THREADS,
    "an unmapped pool": OWN_THREADS,
    "a pool without a vtable": OWN_THREADS,
    "a pool with other virtual functions": OWN_THREADS,
    "the expected pool": "1000 items on it",
    "an unmapped stream": NO_STREAM,
    "a stream of another class": NO_STREAM,
}


def test_nothing_is_guessed(tmp_path):
    flags = ("-std=c++17", "-pthread", "-rdynamic", f"-I{PUBLIC_HEADERS}")
    run("g++", *flags, CHECKS / "devices.cc", "-o", tmp_path / "devices")
    lines = run(tmp_path / "devices").splitlines()
    assert dict(line.partition(". ")[0].split(": ", 1) for line in lines) == EXPECTED
