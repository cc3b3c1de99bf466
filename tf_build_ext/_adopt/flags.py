"""Sort an old build's flags into those to keep, to drop and to report."""

import itertools
import posixpath
import re
from pathlib import Path

from .._commands.nvcc import for_host
from .._config.flags import flatten, join_values
from .model import UNKNOWN_ANSWER, Compile

# The build sets these itself, or no longer needs them.
_PROVIDED_MACRO = re.compile(
    r"_GLIBCXX_USE_CXX11_ABI|GOOGLE_CUDA|NDEBUG|EIGEN_MAX_ALIGN_BYTES|TF_(MAJOR|MINOR|PATCH)_VERSION"
    r"|_FORCE_INLINES|_MWAITXINTRIN_H_INCLUDED|__STRICT_ANSI__"
)
_PROVIDED_FLAG = re.compile(
    r"--?(std|gencode|generate-code|arch|code|gpu-\w+|ccbin|compiler-bindir|cudart).*"
)
_OF_NO_CONSEQUENCE = re.compile(
    r"-(c|o.*|x.*|g\d?|G|O[012s]?|W.*|w|M.*|L.*|l.*|-?shared|pthread|pipe|f[pP][iI][cCeE]|m64|v|dc|-?lineinfo"
    r"|fvisibility.*|fdiagnostics.*|undefined.*|-compile|-?expt-relaxed-constexpr|Xcudafe.*|Xptxas.*|-ptxas.*"
    r"|-?rdc=.*|-relocatable-device-code.*|dynamiclib|bundle|pedantic)"
)
_FOR_HOST = re.compile(
    r"-(O3|Ofast|f(no-)?(openmp|permissive|unroll-loops|strict-aliasing|wrapv|(un)?signed-char"
    r"|[a-z-]*math[a-z-]*|signed-zeros|fp-contract=.*|single-precision-constant)"
    r"|m(no-)?(arch=|tune=|fpmath=|avx|s?sse|fma|f16c|bmi|popcnt).*)"
)
_FOR_NVCC = re.compile(
    r"--?(use_fast_math|(expt-)?extended-lambda|(ftz|prec-div|prec-sqrt|fmad|maxrregcount|default-stream)=.*)"
)


class Flags:
    """The flags of one compile."""

    def __init__(self, compiled: Compile, root: Path) -> None:
        self._root, self._is_cuda, self.is_relocatable = root, compiled.is_cuda, False
        self.include_dirs, self.options, self.dropped, self.unknown = (
            list[str]() for _ in range(4)
        )
        self.macros: dict[str, str] = {}  # the last -D or -U of each name
        flags = re.sub(
            r"(^|\0)(-Xcudafe|-Xptxas|-Xlinker|-install_name|-rpath)\0",
            r"\1-W",
            "\0".join(compiled.flags),
        ).split("\0")
        words = flatten(
            [flag for flag in flags if not flag.startswith("-Wl,")], self._root / compiled.cwd
        )
        words = join_values(
            words,
            "-I",
            "-isystem",
            "-iquote",
            "-D",
            "-U",
            "-L",
            "-l",
            "-o",
            "-x",
            "-MF",
            "-MT",
            "-MQ",
            "-undefined",
            "-odir",
        )
        # A word that is no option is the value of the one before it.
        for word, following in itertools.pairwise([*words, "-"]):
            if word.startswith("@") and not (root / compiled.cwd / word[1:]).is_file():
                self.unknown.append(word)
            elif word.startswith("-"):
                self._add(
                    word if following.startswith(("-", "@")) else f"{word}={following}",
                    compiled.cwd,
                )

    def _add(self, flag: str, cwd: str) -> None:
        self.is_relocatable |= bool(
            re.fullmatch(r"-dc|--device-c|--?(rdc|relocatable-device-code)=true", flag)
        )
        if found := re.fullmatch(r"(-I|-isystem=?|-iquote|--include-path=|-include=)(.*)", flag):
            path = posixpath.normpath(posixpath.join(cwd, found[2]))
            if path.startswith(("/", "../")) or not found[2] or not (self._root / path).exists():
                kind, flag = self.dropped, "include folders outside the repository"
            elif found[1] == "-include=":
                kind, flag = self.options, self._for_host(f"-include{path}")
            else:
                kind, flag = self.include_dirs, path
        elif UNKNOWN_ANSWER in flag and not _PROVIDED_MACRO.match(flag[2:]):
            kind, flag = self.unknown, flag.replace(UNKNOWN_ANSWER, "$(python ...)")
        elif flag.startswith(("-D", "-U")):
            name = re.split("[=(]", flag[2:])[0]
            if name and (flag.startswith("-U") or not _PROVIDED_MACRO.fullmatch(name)):
                self.macros[name] = flag
                return
            self.macros.pop(name, None)
            kind = self.dropped
        elif _FOR_HOST.fullmatch(flag):
            if self._is_cuda and flag == "-O3":
                return
            kind, flag = self.options, self._for_host(flag)
        elif _FOR_NVCC.fullmatch(flag):
            if not self._is_cuda:
                return
            kind = self.options
        elif _OF_NO_CONSEQUENCE.fullmatch(flag):
            return
        elif _PROVIDED_FLAG.fullmatch(flag):
            kind, flag = self.dropped, flag if "std" in flag else flag.partition("=")[0]
        else:
            kind = self.unknown
        # The first mention of a folder counts, and the last of an option such as -ffast-math.
        if kind is self.options and flag in kind and "-include" not in flag:
            kind.remove(flag)
        if flag not in kind:
            kind.append(flag)

    def _for_host(self, flag: str) -> str:
        return for_host_compiler(flag, self._is_cuda)


def for_host_compiler(flag: str, is_cuda: bool) -> str:
    return "=".join(for_host([flag])) if is_cuda else flag
