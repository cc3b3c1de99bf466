"""Say why steps failed, from what their programs printed."""

from __future__ import annotations

import re
from collections.abc import Sequence

from .._errors import BuildError
from .._plan.steps import Step

_NOT_EXPORTED = re.compile(
    r"(?:unresolved external symbol|undefined symbol:) \"?(?:__declspec\(dllimport\) )?"
    r"([^\"\n]*\b(?:tensorflow|tsl|absl)::[^\"\n]*)"
)


def explain(steps: Sequence[Step], output: Sequence[str], quiet: bool) -> BuildError:
    reports = "\n".join(line for line in output if line.startswith("FAILED: "))
    failed = [
        step for step in steps if step.output.name in reports and step.output.parent.name in reports
    ]
    what = " and ".join(step.description for step in failed) or "the build"
    missing = _NOT_EXPORTED.search("\n".join(output))
    if missing and any(step.output.suffix == ".dll" for step in failed):
        return BuildError(
            f"{what} failed: TensorFlow's DLL does not export {missing[1]}",
            "On Windows it exports only part of the C++ API. Do without that function: Eigen's "
            "parallelFor can replace Shard, and allocate_output the forwarding of an input. The C "
            "API is exported whole.",
        )
    first = next((line for line in output if re.search(r"\berror\b.*:", line)), "")
    return BuildError(
        f"{what} failed." + (f"\n  {first}" if first else ""),
        "" if quiet else "Mend what the compiler reports above, and build again.",
    )
