"""The how-to pages that a reader can follow from top to bottom."""

import pytest

pytestmark = [pytest.mark.compiler, pytest.mark.pip]


def test_checking_an_op(reader):
    reader.install_plugin().follow("docs/how-to/check.md")
    assert "left out: gradient, because the op has none" in reader.log


def test_making_a_kernel_fast(reader):
    reader.install_plugin().follow("docs/how-to/fast-kernel.md")
    assert "µs with the op" in reader.log
    assert reader.log.count("loop vectorized using 64 byte") == 3


@pytest.mark.long
@pytest.mark.suite(name="asan")
def test_finding_a_crash_with_the_sanitizer(reader):
    reader.install_plugin().follow("docs/how-to/find-a-crash.md", until="## With gdb")
    assert "It has found something." in reader.log
    code = f"import sys; sys.path.append({str(reader.cwd)!r}); import repeat_ops"
    assert "was built with --sanitize, so Python has to" in reader.venv.run(code, fails=True)
