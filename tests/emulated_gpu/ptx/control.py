"""Branches, calls, and the instructions in which threads wait for each other."""

from .instruction import translates
from .module import LackingError, items
from .scope import identifier


def fail(what):
    return f'thread.block->fail("{what}");'


@translates("bra")
def _branch(instruction):
    instruction.take("uni")
    return f"goto {identifier(instruction.operands[0])};"


@translates("brx")
def _switch(instruction):
    instruction.ignore("idx|uni")
    labels = instruction.scope.branch_targets[instruction.operands[1]]
    cases = (f"case {index}: goto {identifier(label)};" for index, label in enumerate(labels))
    return f"switch (u32({instruction.value(0)})) {{ {' '.join(cases)} }}"


@translates("ret")
def _return(instruction):
    instruction.take("uni")
    return "return;"


@translates("trap", "exit")
def _trap(instruction):
    """LLVM puts an exit only where it cannot be reached, such as after a trap."""
    return fail(f"reaches the instruction {instruction.opcode}")


@translates("call")
def _call(instruction):
    instruction.take("uni")
    scope = instruction.scope
    name = next(operand for operand in instruction.operands if not operand.startswith("("))
    if name not in scope.functions:
        if not scope.module.function(name):
            return fail(f"calls {name}, which the emulator lacks")
        scope.functions.append(name)
    lists = (items(operand) for operand in instruction.operands if operand.startswith("("))
    arguments = [identifier(parameter) for parameters in lists for parameter in parameters]
    return f"{identifier(name)}({', '.join(['thread', *arguments])});"


def _lanes(instruction, members, value="0", wanted="0", site="0"):
    instruction.scope.waits = True
    return f"Match(thread, {site} | u32({members}), {value}, {wanted})"


@translates("bar", "barrier")
def _barrier(instruction):
    instruction.scope.waits = True
    instruction.ignore("sync|aligned|cta")
    if instruction.take("warp"):
        return f"{_lanes(instruction, instruction.value(0))};"
    reduces = instruction.take("red")
    if len(instruction.operands) != (3 if reduces else 1):  # The other forms have a thread count.
        raise LackingError
    if not reduces:
        return "Barrier(thread, false);"
    forms = {"popc": "Barrier(thread, {})", "or": "!!Barrier(thread, {})"}
    forms["and"] = "!Barrier(thread, !{})"
    result = forms[instruction.need(*forms)].format(instruction.value(2))
    return f"{instruction.value(0)} = {result};"


@translates("activemask")
def _active_lanes(instruction):
    lanes = _lanes(instruction, members=0, site="u64(__LINE__) << 32")
    return f"{instruction.value(0)} = {lanes};"


@translates("vote")
def _vote(instruction):
    instruction.need("sync")
    mode = instruction.need("ballot", "any", "all")
    lanes = _lanes(instruction, instruction.value(2), instruction.value(1), int(mode != "all"))
    return f"{instruction.value(0)} = { {'ballot': '', 'any': '!!', 'all': '!'}[mode] }{lanes};"


@translates("match")
def _match(instruction):
    instruction.need("sync")
    instruction.need("any")
    value = f"u{instruction.type[1:]}({instruction.value(1)})"
    return f"{instruction.value(0)} = {_lanes(instruction, instruction.value(2), value, value)};"


@translates("shfl")
def _shuffle(instruction):
    instruction.scope.waits = True
    instruction.need("sync")
    mode = instruction.need("up", "down", "bfly", "idx")
    names = [name.strip() for name in f"{instruction.operands[0]}|_".split("|")[:2]]
    result, is_valid = map(instruction.scope.value, names)
    operands = ", ".join(map(instruction.value, range(1, 5)))
    return f"{result} = ShuffleLanes(thread, Shuffle::{mode}, {operands}, {is_valid});"
