"""The sources that the benchmarks of portable ops build and call."""

import re
from pathlib import Path

from environments import ROOT

OPS = Path(__file__).with_name("ops")


def portable_source() -> str:
    """Return the tests' RMSNorm without its gradient, which the classic one does not have."""
    source = (ROOT / "tests/projects/portable/csrc/rms_norm.cc").read_text()
    return source.replace('.Gradient("RmsNormGrad")', "")


def listing(page: str, file: str) -> str:
    """Return the code in a page of the manual whose first line names this file."""
    text = (ROOT / page).read_text("utf-8")
    return re.findall(rf"(?ms)^(?://|#) {re.escape(file)}$.*?(?=^```)", text)[0]  # type: ignore[no-any-return]
