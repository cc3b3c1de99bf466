"""Instructions that compute. Each is an expression of its operands a, b, c and d."""

from .instruction import cpp_type, is_float, translates
from .module import LackingError, width

INTEGER = {
    "add": "a + b",
    "sub": "a - b",
    "neg": "-a",
    "abs": "a < 0 ? -a : a",
    "min": "a < b ? a : b",
    "max": "a > b ? a : b",
    "div": "Divide(a, b)",
    "rem": "a - Divide(a, b) * b",
    "and": "a & b",
    "or": "a | b",
    "xor": "a ^ b",
    "not": "~a",
    "shl": "ShiftLeft(a, b)",
    "shr": "ShiftRight(a, b)",
    "popc": "__builtin_popcountl(a)",
    "clz": "LeadingZeros(a)",
    "brev": "ReverseBits(a)",
    "bfe": "ExtractBits(a, b, c)",
    "bfi": "InsertBits(a, b, c, d)",
    "prmt": "PermuteBytes(a, b, c)",
    "lop3": "LookUpLogic(a, b, c, d)",
}
# An approximation gets the exact result, which is within its bounds.
_FLOAT = {
    "add": "a + b",
    "sub": "a - b",
    "mul": "a * b",
    "div": "a / b",
    "fma": "Fma(a, b, c)",
    "mad": "Fma(a, b, c)",
    "neg": "-a",
    "rcp": "1 / a",
    "rsqrt": "1 / __builtin_sqrt(a)",
    "abs": "__builtin_fabs(a)",
    "min": "__builtin_fmin(a, b)",
    "max": "__builtin_fmax(a, b)",
    "ex2": "__builtin_exp2(a)",
    "lg2": "__builtin_log2(a)",
    "copysign": "__builtin_copysign(b, a)",
    **{name: f"__builtin_{name}(a)" for name in ("sqrt", "sin", "cos", "tanh")},
}
_COMPARISONS = {
    **dict.fromkeys(("lt", "lo"), "a < b"),
    **dict.fromkeys(("le", "ls"), "a <= b"),
    **dict.fromkeys(("gt", "hi"), "a > b"),
    **dict.fromkeys(("ge", "hs"), "a >= b"),
    "eq": "a == b",
    "ne": "a < b || a > b",
    "equ": "!(a < b || a > b)",
    "neu": "a != b",
    "ltu": "!(a >= b)",
    "leu": "!(a > b)",
    "gtu": "!(a <= b)",
    "geu": "!(a < b)",
    "num": "a == a && b == b",
    "nan": "a != a || b != b",
}
_ROUNDING_MODES = {"rm": 0x400, "rp": 0x800, "rz": 0xC00}  # for fesetround on x86-64
_TO_INTEGER = {"rni": "nearbyint", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}


def read(values, types, flush=False):
    """Declare a, b, c and d."""
    reads = (f"Read<{cpp_type(kind)}>({x})" for x, kind in zip(values, types, strict=False))
    reads = (f"FlushToZero({x})" if flush else x for x in reads)
    return "".join(f"auto {name} = {x}; " for name, x in zip("abcd", reads, strict=False))


def _inputs(instruction):
    return [instruction.value(index) for index in range(1, len(instruction.operands))]


def _halves(ptx_type):
    """Return the shifts at which a register has its values."""
    return (0, 16) if ptx_type.endswith("x2") else (0,)


def _compute(instruction, expression, result=None, types=None):
    """Set the first operand to an expression of the others, with the instruction's modifiers."""
    result, types = result or instruction.type, types or [instruction.type] * 4
    flush = instruction.take("ftz")
    if flush and not {"f32", "f64"} & {result, types[0]}:
        raise LackingError
    if is_float(result):
        instruction.ignore("rn|approx|full")
        if instruction.take("sat"):
            expression = f"__builtin_fmin(__builtin_fmax({expression}, 0), 1)"
        if flush and result in ("f32", "f64"):
            expression = f"FlushToZero({result}({expression}))"
    mode = "bf16" not in result and instruction.take(*_ROUNDING_MODES)
    code = "u64 result = 0; "
    for shift in _halves(result):
        values = [f"{value} >> {shift}" if shift else value for value in _inputs(instruction)]
        step = f"result |= Write<{cpp_type(result)}>({expression}) << {shift};"
        if mode:
            pinned = f"Pin({', '.join('abcd'[: len(values)])}); {step} Pin(result);"
            step = f"fesetround({_ROUNDING_MODES[mode]}); {pinned} fesetround(0);"
        code += f"{{ {read(values, types, flush and is_float(types[0]))}{step} }} "
    return f"{code}{instruction.value(0)} = result;"


@translates(*INTEGER, *_FLOAT, "addc", "subc", "madc")
def _arithmetic(instruction):
    opcode, kind = instruction.opcode, instruction.type
    if is_float(kind):
        nan_wins = "a != a ? a : b != b ? b : " if instruction.take("NaN") else ""
        return _compute(instruction, nan_wins + _FLOAT[opcode])
    if opcode in ("mul", "mad") and instruction.take("wide"):
        wide = f"{kind[0]}{2 * width(kind)}"
        expression = "u64(a) * u64(b)" + (" + c" if opcode == "mad" else "")
        return _compute(instruction, expression, wide, [kind, kind, wide])
    if opcode[:3] in ("add", "sub", "mul", "mad"):
        return _sum(instruction)
    if opcode not in INTEGER:
        raise LackingError
    expression = "!a" if (opcode, kind) == ("not", "pred") else INTEGER[opcode]
    types = [kind, "u32"] if opcode in ("shl", "shr") else None
    return _compute(instruction, expression, types=types)


def _sum(instruction):
    """Add, subtract or multiply integers. A carry may come in or go out."""
    opcode, bits = instruction.opcode, width(instruction.type)
    terms, sign = ["a", "b"], " - " if opcode.startswith("sub") else " + "
    if opcode.startswith("m"):
        product = "HighProduct(a, b)" if instruction.need("lo", "hi") == "hi" else "u64(a) * b"
        terms = [product] if opcode == "mul" else [product, "c"]
    terms += ["carry"] if opcode.endswith("c") else []
    if not instruction.take("cc"):
        return _compute(instruction, sign.join(terms))
    exact = sign.join(f"u128(u{bits}({term}))" for term in terms)
    return f"u128 exact; {_compute(instruction, f'exact = {exact}')} carry = exact >> {bits} & 1;"


@translates("bfind")
def _find_bit(instruction):
    return _compute(instruction, f"HighestBit(a, {int(bool(instruction.take('shiftamt')))})", "u32")


@translates("shf")
def _funnel_shift(instruction):
    count = "(c & 31)" if instruction.need("wrap", "clamp") == "wrap" else "(c < 32 ? c : 32)"
    shift = f"<< {count} >> 32" if instruction.need("l", "r") == "l" else f">> {count}"
    return _compute(instruction, f"(u64(b) << 32 | a) {shift}")


@translates("selp")
def _select(instruction):
    result, first, second, condition = map(instruction.value, range(4))
    return f"{result} = {condition} ? {first} : {second};"


@translates("testp")
def _classify(instruction):
    tests = {"finite": "isfinite", "infinite": "isinf", "notanumber": "isnan"}
    return _compute(instruction, f"__builtin_{tests[instruction.need(*tests)]}(a)", "pred")


@translates("cvt")
def _convert(instruction):
    if len(instruction.types) != 2:
        raise LackingError
    result, source = instruction.types
    if result.endswith("x2"):
        instruction.need("rn")
        packed = f"Write<{cpp_type(result)}>(a) << 16 | Write<{cpp_type(result)}>(b)"
        return _compute(instruction, packed, "u32", [source] * 2)
    rounding = instruction.take(*_TO_INTEGER)
    expression = f"__builtin_{_TO_INTEGER[rounding]}(a)" if rounding else "a"
    if not is_float(result) and (instruction.take("sat") or is_float(source)):
        expression = f"Saturate<{cpp_type(result)}>({expression}, {int(source == 'f64')})"
    return _compute(instruction, expression, result)


@translates("set", "setp")
def _compare(instruction):
    kind, holds = instruction.type, f"({_COMPARISONS[instruction.need(*_COMPARISONS)]})"
    operator = {"and": "&", "or": "|", "xor": "^", None: ""}[instruction.take("and", "or", "xor")]
    combined = f" {operator} other" if operator else ""
    code = f"bool other = {instruction.value(3)}; " if operator else ""
    if instruction.opcode == "set":
        result = instruction.types[0]
        if kind.endswith("x2") and not result.endswith("x2"):
            raise LackingError
        expression = f"({holds}{combined}) ? {1 if is_float(result) else -1} : 0"
        return code + _compute(instruction, expression, result)
    flush = kind == "f32" and instruction.take("ftz")
    # A second predicate gets the other half's result, or else the opposite.
    is_pair = kind.endswith("x2")
    for index, name in enumerate(instruction.operands[0].split("|")):
        values = [f"{value} >> {16 * index * is_pair}" for value in _inputs(instruction)[:2]]
        outcome = "!" * (index and not is_pair) + holds + combined
        target = instruction.scope.value(name.strip())
        code += f"{{ {read(values, [kind] * 2, flush)}{target} = {outcome}; }} "
    return code
