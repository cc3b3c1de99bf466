"""The C++ for the names in one kernel and in the functions that it calls."""

import re

from .module import LackingError, items, number

_SPECIAL = {
    "_": "unused",
    "WARP_SZ": "kWarpSize",
    "%laneid": "thread.lane",
    "%lanemask_eq": "(1u << thread.lane)",
    "%lanemask_lt": "((1u << thread.lane) - 1)",
    "%lanemask_le": "((2u << thread.lane) - 1)",
    "%lanemask_gt": "~((2u << thread.lane) - 1)",
    "%lanemask_ge": "~((1u << thread.lane) - 1)",
    **{f"%tid.{axis}": f"thread.tid[{i}]" for i, axis in enumerate("xyz")},
    **{
        f"%{name}.{axis}": f"thread.block->{name}[{i}]"
        for name in ("ntid", "ctaid", "nctaid")
        for i, axis in enumerate("xyz")
    },
}


def identifier(name):
    return "v" + re.sub(r"[\W_]", lambda found: f"_{ord(found[0]):x}", name)


class Scope:
    def __init__(self, module, kernel):
        self.module = module
        self.functions = [kernel]  # Each call adds to those that have to be translated.
        self.variables = []  # the module's that are used
        self.shared_bytes = 0
        self.waits = False
        self.branch_targets = {}
        self._values = dict(_SPECIAL)

    def value(self, operand):
        """Return the expression of an operand's bits. That of a variable is its address."""
        if operand.startswith("!"):
            return f"!{self.value(operand[1:])}"
        if (bits := number(operand)) is not None:
            return f"{bits}ul"
        name, plus, offset = operand.partition("+")
        if plus:
            return f"({self.value(name.strip())} + {self.value(offset.strip())})"
        if operand not in self._values:
            if operand not in self.module.variables:
                raise LackingError
            self.declare(self.module.variables[operand])
        return self._values[operand]

    def declare_registers(self, names):
        declared = []
        for name in items(names):
            stem, _, count = name.rstrip(">").partition("<")
            declared += [f"{stem}{i}" for i in range(int(count))] if count else [stem]
        self._values |= {name: identifier(name) for name in declared}
        return f"u64 {', '.join(map(identifier, declared))};"

    def declare(self, variable):
        """Return the C++ that defines a variable, if it needs any."""
        name = identifier(variable.name)
        if variable.space in ("local", "param"):
            self._values[variable.name] = f"((u64){name} | kOwn)"
            return f"alignas({max(variable.alignment, 16)}) char {name}[{variable.size}];"
        if variable.space != "shared":
            self._values[variable.name] = f"thread.block->variables[{len(self.variables)}]"
            self.variables.append(variable.name)
        elif variable.size is None:
            self._values[variable.name] = "kStaticSharedBytes"
        else:
            start = self.shared_bytes + -self.shared_bytes % variable.alignment
            self._values[variable.name] = f"{start}ul"
            self.shared_bytes = start + variable.size
        return ""
