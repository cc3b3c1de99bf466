"""Turns a kernel, and the functions that it calls, into one C++ source."""

import re

from . import arithmetic, control, memory  # noqa: F401, because they register their instructions
from .instruction import Instruction
from .module import LackingError, items, parse_variable
from .scope import Scope, identifier

_TARGETS = re.compile(r"([\w$]+)\s*:\s*\.branchtargets([^;]*);")
_STATEMENT = re.compile(r"\s*(?:(?P<brace>[{}])|(?P<label>[\w$]+)\s*:(?!:)|(?P<text>[^;]*);)")
_INSTRUCTION = re.compile(r"(?:@(?P<guard>\S+)\s+)?(?P<name>[\w.:]+)\s*(?P<operands>.*)", re.DOTALL)


def translate(module, kernel):
    scope, heads, bodies = Scope(module, kernel), [], []
    for name in scope.functions:
        parameters, body, _ = module.function(name)
        for parameter in parameters:
            scope.declare(parameter)
        pointers = "".join(f", char* {identifier(parameter.name)}" for parameter in parameters)
        heads.append(f"static void {identifier(name)}(Thread& thread{pointers})")
        bodies.append(f"{heads[-1]} {{\nu64 unused, carry;\n{_translate_body(scope, body)}\n}}")
    parameters, _, max_threads = module.function(kernel)
    sizes = [parameter.size for parameter in parameters]
    arguments = "".join(f", arguments[{index}]" for index in range(len(sizes)))
    return "\n".join(
        [
            f"// {kernel}",
            '#include "instructions.h"',
            f"constexpr u64 kStaticSharedBytes = {scope.shared_bytes + -scope.shared_bytes % 16};",
            *(f"{head};" for head in heads),
            *bodies,
            "static void Run(Thread& thread, char* const* arguments) {",
            f"{identifier(kernel)}(thread{arguments});\n}}",
            f"static const u32 sizes[] = {{{''.join(f'{size}, ' for size in sizes)}0}};",
            "static const char* const variables[] = {"
            + "".join(f'"{name}", ' for name in scope.variables)
            + "nullptr};",
            'extern "C" const Kernel kernel = '
            f"{{Run, {int(scope.waits)}, {module.architecture}, {max_threads}, "
            "kStaticSharedBytes, sizes, variables};\n",
        ]
    )


def _translate_body(scope, body):
    scope.branch_targets = {name: items(labels) for name, labels in _TARGETS.findall(body)}
    lines = []
    for found in _STATEMENT.finditer(_TARGETS.sub("", body)):
        if found["brace"] or found["label"]:
            lines.append(found["brace"] or f"{identifier(found['label'])}:;")
        elif text := " ".join(found["text"].split()):
            lines.append(f"{_translate_statement(scope, text)}  // {text}")
    return "\n".join(lines)


def _translate_statement(scope, text):
    """What is lacking fails when a thread reaches it, since many kernels have unused branches."""
    if registers := re.fullmatch(r"\.reg ?\.(?!b128)\w+ (?!\.)(.*)", text):
        return scope.declare_registers(registers[1])
    guard = ""
    try:
        if text.startswith("."):
            return scope.declare(parse_variable(text))
        parts = _INSTRUCTION.fullmatch(text)
        guard = f"if ({scope.value(parts['guard'])}) " if parts["guard"] else ""
        code = Instruction(scope, parts["name"], parts["operands"]).translate()
    except LackingError:
        code = control.fail(f"has `{text}`, which the emulator lacks")
    return f"{guard}{{ {code} }}"
