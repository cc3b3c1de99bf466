"""Instructions that move data."""

from .arithmetic import INTEGER, read
from .instruction import cpp_type, translates
from .module import LackingError, items, width

# One thread runs at a time, so neither caches nor the order of accesses can show.
_HINTS = r"nc|c[agsvb]|lu|w[bt]|L[12]::\w+|volatile|weak|relaxed|acquire|release|acq_rel|sc"
_SCOPES = r"cta|gpu|gl|sys"
_SPACES = ("global", "const", "local", "shared", "param")
_ATOMIC = {
    **{name: INTEGER[name] for name in ("add", "min", "max", "and", "or", "xor")},
    "exch": "b",
    "cas": "a == b ? c : a",
    "inc": "a >= b ? 0 : a + 1",
    "dec": "a == 0 || a > b ? b : a - 1",
}


def _pointer(instruction, operand, count=1):
    """Declare `memory`, which points to `count` values of the instruction's type."""
    instruction.ignore(f"{_HINTS}|{_SCOPES}")
    kind, bits = instruction.type, width(instruction.type)
    address, space = instruction.scope.value(operand.strip("[ ]")), instruction.take(*_SPACES)
    checked = (
        f"{'Shared' if space == 'shared' else 'Global'}(thread, {address}, {count * bits // 8})"
    )
    location = f"({address} ^ kOwn)" if space == "param" else checked
    return f"auto* memory = ({kind if kind[0] == 's' else f'u{bits}'}*){location}; "


@translates("ld", "ldu", "st")
def _load_or_store(instruction):
    instruction.take("v2", "v4")
    stores = instruction.opcode == "st"
    address, registers = instruction.operands[:2] if stores else instruction.operands[1::-1]
    values = [instruction.scope.value(register) for register in items(registers)]
    move = "memory[{0}] = {1};" if stores else "{1} = memory[{0}];"
    moves = (move.format(index, value) for index, value in enumerate(values))
    return _pointer(instruction, address, len(values)) + " ".join(moves)


@translates("atom", "red")
def _atomic(instruction):
    instruction.take("noftz")
    result, address, *operands = ["_"] * (instruction.opcode == "red") + instruction.operands
    kind, expression = instruction.type, _ATOMIC[instruction.need(*_ATOMIC)]
    values = ["old", *map(instruction.scope.value, operands)]
    code = _pointer(instruction, address) + "u64 old = *memory, result = 0; "
    for shift in (0, 16) if kind.endswith("x2") else (0,):
        halves = read([f"{value} >> {shift}" for value in values], [kind] * 3)
        code += f"{{ {halves}result |= Write<{cpp_type(kind)}>({expression}) << {shift}; }} "
    return f"{code}*memory = result; {instruction.scope.value(result)} = old;"


@translates("cvta")
def _convert_address(instruction):
    """Shared addresses are offsets, and all others are generic already."""
    sign, space = "-" if instruction.take("to") else "+", instruction.need(*_SPACES)
    start = f" {sign} ((u64)thread.block->shared | kOwn)" if space == "shared" else ""
    return f"{instruction.value(0)} = {instruction.value(1)}{start};"


@translates("mov")
def _move(instruction):
    """Either side may be a list of registers, which hold equal parts of the other."""
    targets, sources = ([*map(instruction.scope.value, items(x))] for x in instruction.operands)
    if len(targets) > 1 and len(sources) > 1:
        raise LackingError
    bits = width(instruction.type) // max(len(targets), len(sources))
    whole = " | ".join(f"u64(u{bits}({part})) << {bits * i}" for i, part in enumerate(sources))
    if len(targets) == 1:
        return f"{targets[0]} = {whole}{' & 1' * (instruction.type == 'pred')};"
    parts = (f"{part} = u{bits}(whole >> {bits * i});" for i, part in enumerate(targets))
    return f"u64 whole = {sources[0]}; {' '.join(parts)}"


@translates("membar", "fence", "prefetch")
def _hint(instruction):
    instruction.ignore(f"{_HINTS}|{_SCOPES}|global|L[12]")
    return ""
