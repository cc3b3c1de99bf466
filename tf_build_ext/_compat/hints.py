"""Recognise old TensorFlow APIs in a failed compiler's output, and say what to do."""

from __future__ import annotations

import re
from collections.abc import Iterator

from . import diagnostics, porting
from .changes import CUB_PREFIXES, CUDA_PREFIXES, MOVED_FOLDERS, changes
from .shims import additions, replacements

_MOST = 4
_SET_COMPAT = "Or set compat=True, which builds such code unedited."
_OURS = re.compile(r"\b(?:tensorflow|tsl|absl|stream_executor|se|gputools)\b")
_OLD_CONSTRUCTOR = re.compile(
    r"no matching function for call to '[\w:]*Status::Status\(tensorflow::error::Code"
    r"|no known conversion from '(?:const )?(?:tensorflow::)?error::Code' to 'absl::StatusCode'"
    r"|constructor '[\w:]*Status::Status' matches.*\n.*types are: \(tensorflow::error::Code"
)

_Advice = tuple[str, bool]  # a sentence, and whether compat=True makes it needless


def hint(output: str, compat: bool) -> str | None:
    """Return a remedy for the old APIs that the output complains of, or None if there are none."""
    found = dict(_advice(diagnostics.plain(output), compat))
    ported = [text for text, mended in found.items() if not mended][:_MOST]
    respelled = [] if compat else [text for text, mended in found.items() if mended][:_MOST]
    return "\n".join([*respelled, *([_SET_COMPAT] if respelled else []), *ported]) or None


def _advice(output: str, compat: bool) -> Iterator[_Advice]:
    for error, line in diagnostics.errors(output):
        if header := diagnostics.missing_header(error):
            yield from _for_header(header, compat)
        for scope, name in diagnostics.missing_names(error, line):
            if advice := next(_for_name(scope, name), None):
                yield advice
    if _OLD_CONSTRUCTOR.search(output):
        yield "Status(error::Code, ...) is old: pass an absl::StatusCode.", True
    yield from ((text, False) for pattern, text in porting.BY_TEXT if re.search(pattern, output))


def _for_header(header: str, compat: bool) -> Iterator[_Advice]:
    prefixes = {
        **{old: new for old, new, _ in MOVED_FOLDERS},
        **dict.fromkeys(CUDA_PREFIXES, ""),
        **dict.fromkeys(CUB_PREFIXES, "cub/"),
    }
    places = changes().moved_headers.get(header) or [
        new + header.removeprefix(old) for old, new in prefixes.items() if header.startswith(old)
    ]
    if header in replacements():
        yield f"{header} is gone from TensorFlow: use absl or the standard library.", True
    elif header in changes().removed_headers:
        yield f"{header} is gone from TensorFlow, so the code that uses it needs porting.", False
    elif compat and header.startswith((*CUDA_PREFIXES, *CUB_PREFIXES)):
        yield f"{header} needs a build with CUDA, and a toolkit that has {places[0]}.", False
    elif places:
        yield f"{header} is an old path: include {places[0]}.", True


def _for_name(scope: str, word: str) -> Iterator[_Advice]:
    """Yield what is known of a name, the most specific first."""
    for pattern, text in porting.BY_NAME:
        if re.fullmatch(pattern, f"{scope}::{word}"):
            yield f"{word} is gone, and needs porting. {text}", False
    if word == "port" and re.search(r"\b(?:stream_executor|se|gputools)$", scope):
        yield "stream_executor::port is old: use absl's Status and StatusOr.", True
    for addition in (each for sections in additions().values() for each in sections):
        if addition.kind != "constructor" and _is_meant(addition.name, scope, word):
            yield f"{_short(addition.name)} is old: use {addition.now}.", True
    for name, version in changes().removed_names.items():
        if _is_meant(name, scope, word):
            yield f"{_short(name)} is gone from TensorFlow {version} on, and needs porting.", False


def _is_meant(name: str, scope: str, word: str) -> bool:
    """Tell whether a word that was sought in a scope is this qualified name of TensorFlow's."""
    *owners, last = name.split("::")
    if last != word:
        return False
    if not scope:  # then it has to be in a kernel's reach, and unlikely in other code
        in_reach = all(each.islower() or each == "OpKernel" for each in owners)
        return in_reach and re.search(r"[a-z][A-Z\d]|[A-Z]_[A-Z]|^perftools$", word) is not None
    scope = scope.partition("<")[0]
    return _OURS.search(scope) is not None and owners[-1:] == re.findall(r"\w+$", scope)


def _short(name: str) -> str:
    return name.removeprefix("tensorflow::")
