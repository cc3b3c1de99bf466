"""The base class of all failures that the user can fix."""

import contextlib
import difflib
from collections.abc import Iterable, Iterator


class BuildError(Exception):
    """A build cannot go on. The message gives the cause, then the remedy."""

    __module__ = "tf_build_ext"

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(f"{cause}\n{remedy}" if remedy else cause)
        self.cause, self.remedy = cause, remedy


def suggest(word: str, choices: Iterable[str], otherwise: str = "") -> str:
    """Return a remedy for a mistyped word: the nearest choice, `otherwise`, or all the choices."""
    known = sorted(choices)
    if nearest := difflib.get_close_matches(word, known, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return otherwise or (f"Choose from: {', '.join(known)}." if known else "")


@contextlib.contextmanager
def disk_errors() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:  # as in `tf-build-ext inspect ... | head`
        raise SystemExit(1) from None
    except OSError as error:
        raise BuildError(
            f"A file could not be read or written: {error}",
            "Check the free space and the permissions there, and try again.",
        ) from error
