"""What a C++ file defines and uses, read from its text.

A compiler would be exact, but takes ten seconds a file, and old code often does not compile yet.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

_NAME = re.compile(r"[A-Za-z_]\w*")
_LITERAL = re.compile(r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""")
_DIRECTIVE = re.compile(r"(?m)^[ \t]*#[ \t]*(\w*)(.*)")
_ATTRIBUTE = re.compile(r"\b(__attribute__|__launch_bounds__|alignas)\s*\((\([^()]*\)|[^()])*\)")
_TEMPLATE_ARGUMENTS = re.compile(r"<[^<>]*>")
_OPEN_SCOPE = re.compile(r"(?s).*\b(?:namespace\s*([\w:]*)|(extern))\s*")
_INSTANCE = re.compile(r"\btemplate\s+(?!<)[\w\s:*&]*?(\w+)\s*(?:<[^;]*|\([^;]*)")
_CLASS = re.compile(r"\b(?:struct|class)\s+(?:\w+::)*(\w+)")
_FUNCTION = re.compile(r"(?:(\w+)\s*::\s*~?)?(\w+)\s*\(")
_MACRO_CALLS = re.compile(r"(\s*[A-Z_\d]+\s*\([^()]*\))+(?=\s*\w+\W+\w)")
_NOT_LINKED = {"static", "inline", "__forceinline__", "constexpr", "typedef", "using", "enum"}
_OP = re.compile(r"""\b(?:REGISTER_OP|TFOP|TF_NewOpDefinitionBuilder)\s*\(\s*"?(\w+)""")
_KERNEL = re.compile(r"""\b(?:Name|TF_NewKernelBuilder)\s*\(\s*"(\w+)"[^,;]*""")
REGISTERS = re.compile(r"\b(REGISTER_OP|REGISTER_KERNEL_BUILDER|TFOP|TF_RegisterOpDefinition)\s*\(")


@dataclass
class Symbols:
    """A method counts as its class. An op X and its kernels count as "op X" and "kernel X"."""

    declared: set[str] = field(default_factory=set)
    used: set[str] = field(default_factory=set)
    # Each name's definitions. A second file with one of these would not link.
    defined: dict[str, set[str]] = field(default_factory=dict)
    whole: set[str] = field(default_factory=set)  # functions and variables that need nothing more

    def define(self, name: str, text: str, is_whole: bool = False) -> None:
        # The names of parameters do not tell two functions apart.
        text = re.sub(r"(?<=[\w*&>])([\s*&]+)\w+\s*(?=[,)])", r"\1", text)
        self.defined.setdefault(name, set()).add("".join(text.split()))
        if is_whole:
            self.whole.add(name)

    def need(self, *names: str) -> None:
        self.declared.update(names)
        self.used.update(names)


def scan(code: str) -> Symbols:
    """`code` has no comments."""
    symbols = Symbols()
    for op in _OP.findall(re.sub(r"#\s*define\s+\w+\([^)]*\)", "", code)):
        symbols.define(f"op {op}", op, is_whole=True)
        symbols.need(f"kernel {op}")
    for kernel in _KERNEL.finditer(code):
        symbols.define(f"kernel {kernel[1]}", kernel[0])
        symbols.need(f"op {kernel[1]}", f"kernel {kernel[1]}")
    code = _ATTRIBUTE.sub("", _LITERAL.sub(" ", code))
    for directive, text in _DIRECTIVE.findall(code):
        if directive == "define":  # A macro may declare and call anything.
            symbols.need(*_NAME.findall(text))
            # Its arguments are not known, so what it defines differs from any other file's.
            _add_instances(symbols, text, scope=str(hash(code)))
    for head, body, scopes in _statements("\n".join(_without_directives(code))):
        symbols.used.update(_NAME.findall(body or ""))
        symbols.declared.update(re.findall(r"\bextern\b[^;(=]*?(\w+)\s*[(;[]", body or ""))
        _add_instances(symbols, head, "::".join(scopes))
        _add(symbols, head, body is not None, scopes)
    return symbols


def _without_directives(code: str) -> Iterator[str]:
    """Yield the lines of every branch of each #if, as far as they can be read together."""
    depth = 0  # of braces
    starts: list[int] = []  # the depth at each open #if
    skipped_from = 0  # the number of open #ifs at which lines are left out, if they are
    for line in code.split("\n"):
        directive = found[1] if (found := _DIRECTIVE.match(line)) else None
        if directive is None and not skipped_from:
            depth += line.count("{") - line.count("}")
            # A main under #ifdef is a trial of the file's functions, which the library still needs.
            yield re.sub(r"\bmain\b", "static main", line) if starts else line
        elif directive in ("if", "ifdef", "ifndef"):
            starts.append(depth)
        elif directive in ("else", "elif") and starts and depth != starts[-1]:
            skipped_from = skipped_from or len(starts)  # Each branch opens the same brace.
        elif directive == "endif" and starts:
            if skipped_from == len(starts):
                skipped_from = 0
            starts.pop()


def _add_instances(symbols: Symbols, text: str, scope: str) -> None:
    for instance in _INSTANCE.finditer(text):
        if not text[: instance.start()].rstrip().endswith(("extern", ".", "::", "->")):
            symbols.define(instance[1], f"{scope} {instance[0]}")


def _add(symbols: Symbols, head: str, has_body: bool, scopes: Sequence[str]) -> None:
    qualified = f"{'::'.join(scopes)} {head}"
    declarator = _declarator(head)
    function, named = _FUNCTION.search(declarator), _CLASS.search(declarator)
    words = _NAME.findall(declarator[: function.start()] if function else declarator)
    is_local = "" in scopes or not _NOT_LINKED.isdisjoint(words)
    if function and not (words or function[1]):  # It calls a macro, such as a registration.
        symbols.used.update(_NAME.findall(head))
    elif function:
        owner, name = function.groups("")
        symbols.declared.add(name)
        if has_body and is_local:
            symbols.whole.add(name)
        elif has_body and owner[:1].isupper():  # A namespace's name is rarely in capitals.
            symbols.define(owner, qualified)
        elif has_body:
            symbols.define(name, qualified, is_whole="template" not in words)
    elif named:
        symbols.declared.add(named[1])
        symbols.used.update(set(_NAME.findall(head)) - {named[1]})
    elif len(words) > 1:
        symbols.used.update(_NAME.findall(head.partition("=")[2]))
        if "extern" in words and "=" not in head:
            symbols.declared.add(words[-1])
        elif not (is_local or {"const", "template"} & {*words}):
            symbols.define(words[-1], "::".join(scopes), is_whole=True)


def _declarator(head: str) -> str:
    """Drop what may have a name or a parenthesis that is not the declaration's own."""
    text, count = re.sub(r"\boperator\s*(\(\)|[^\w\s(]+)", "operator", head), 1
    while count:
        text, count = _TEMPLATE_ARGUMENTS.subn(" ", text)
    if calls := _MACRO_CALLS.match(text):  # They need no semicolon.
        text = text[calls.end() :]
    return re.split(r"[=\[]", text)[0]


def _statements(code: str) -> Iterator[tuple[str, str | None, list[str]]]:
    """Yield each declaration at namespace scope, any body, and the namespaces around it."""
    scopes: list[str] = []
    depth = start = body = 0
    for token in re.finditer(r"[{};]", code):
        if depth:
            depth += {"{": 1, "}": -1}.get(token[0], 0)
            if depth:
                continue
            yield code[start:body], code[body : token.start()], scopes
        elif token[0] == ";":
            yield code[start : token.start()], None, scopes
        elif token[0] == "}":
            del scopes[-1:]
        elif scope := _OPEN_SCOPE.fullmatch(code, start, token.start()):
            scopes.append(scope[1] or scope[2] or "")
        else:
            depth, body = 1, token.start()
            continue
        start = token.end()
