"""Remedies for compile errors in the use of <tf_build_ext/op.h>."""

import re

_REMEDIES = {
    # A static_assert has its own sentence, but its line may be the header's.
    r"tf_build_ext[\\/][\w\\/]+\.h[:(][\d:,)]+ error.*static.assert": (
        "Make that change in your own source, at the line of it that the compiler lists above."
    ),
    r"static.assert": None,
    r"expected declaration specifiers.*\n.*\| *# *pragma": (
        "A #pragma cannot stand within a macro's arguments, such as a lambda in TFOP_KERNEL. "
        "Move that code to a function, and give the macro its name."
    ),
    r"DescribeKernel.*unresolved overloaded": (
        "TFOP_KERNEL takes one function. For a template, give its arguments, as in Kernel<float>, "
        "or use TFOP_KERNELS(Op, Kernel, float, double)."
    ),
    r"error: (expected . ?\(|unable to deduce lambda).*\n.*\|.*TFOP_KERNELS\(": (
        "TFOP_KERNELS takes a function template, and then its types: plain ones if it has one "
        "parameter, or else a tfop::Types<...> for each. For a plain function, use TFOP_KERNEL."
    ),
}


def op_header_remedy(output: str) -> str | None:
    """`output` is the compiler's, with the lines of source that it quotes."""
    return next((remedy for text, remedy in _REMEDIES.items() if re.search(text, output)), None)
