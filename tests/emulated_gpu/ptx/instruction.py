"""One instruction. Its translation takes each modifier that it honours, so none is overlooked."""

import re

from .module import LackingError

TRANSLATIONS = {}
_TYPE = re.compile(r"[bsu](8|16|32|64)|f(32|64)|b?f16(x2)?|pred")


def translates(*opcodes):
    def register(function):
        TRANSLATIONS.update(dict.fromkeys(opcodes, function))
        return function

    return register


def is_float(ptx_type):
    return "f" in ptx_type


def cpp_type(ptx_type):
    return re.sub(r"^b(?=\d)", "u", ptx_type.removesuffix("x2"))


class Instruction:
    def __init__(self, scope, name, operands):
        self.scope = scope
        self.opcode, *rest = re.sub("::(cta|entry|func)", "", name).split(".")
        self.types = [word for word in rest if _TYPE.fullmatch(word)]
        self._modifiers = [word for word in rest if word not in self.types]
        self.operands = [x.strip() for x in re.findall(r"\s*(\{[^}]*\}|\([^)]*\)|[^,]+)", operands)]

    @property
    def type(self):
        if not self.types:
            raise LackingError
        return self.types[-1]

    def value(self, index):
        return self.scope.value(self.operands[index])

    def take(self, *names):
        """Remove and return the first of the modifiers that is one of these, if there is one."""
        found = next((modifier for modifier in self._modifiers if modifier in names), None)
        if found:
            self._modifiers.remove(found)
        return found

    def need(self, *names):
        if not (found := self.take(*names)):
            raise LackingError
        return found

    def ignore(self, pattern):
        self._modifiers = [word for word in self._modifiers if not re.fullmatch(pattern, word)]

    def translate(self):
        if self.opcode not in TRANSLATIONS:
            raise LackingError
        code = TRANSLATIONS[self.opcode](self)
        if self._modifiers:
            raise LackingError
        return code
