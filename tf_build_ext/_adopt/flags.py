"""Sort an old build's flags into those to keep, to drop and to report."""

import posixpath
import re
from pathlib import Path

from .._commands.nvcc import for_host
from .._config.flags import Flag, flatten, parse
from .._toolchain.review_flags import CXX_ABI_MACROS
from .model import UNKNOWN_ANSWER, Compile

# The build sets these itself, or no longer needs them.
_PROVIDED_MACRO = re.compile(
    r"_GLIBCXX_USE_CXX11_ABI|GOOGLE_CUDA|NDEBUG|EIGEN_MAX_ALIGN_BYTES|TF_(MAJOR|MINOR|PATCH)_VERSION"
    r"|_FORCE_INLINES|_MWAITXINTRIN_H_INCLUDED|__STRICT_ANSI__|EIGEN_DEFAULT_DENSE_INDEX_TYPE"
)
_PROVIDED_FLAG = re.compile(
    r"--?(std|gencode|generate-code|arch|code|gpu-\w+|ccbin|compiler-bindir|cudart).*"
)
_OF_NO_CONSEQUENCE = re.compile(
    r"-(c|o.*|x.*|g\d?|G|O[012s]?|W.*|w|M.*|L.*|l.*|-?shared|pthread|pipe|f[pP][iI][cCeE]|m64|v|d[cw]|-?lineinfo"
    r"|fvisibility.*|fdiagnostics.*|undefined.*|-?expt-relaxed-constexpr|Xcudafe.*|Xptxas.*|-ptxas.*"
    r"|-?rdc=.*|-relocatable-device-code.*|dynamiclib|bundle|pedantic)"
)
_FOR_HOST = re.compile(
    r"-(O3|Ofast|f(no-)?(openmp|permissive|unroll-loops|strict-aliasing|wrapv|(un)?signed-char"
    r"|[a-z-]*math[a-z-]*|signed-zeros|fp-contract=.*|single-precision-constant)"
    r"|m(no-)?(arch=|tune=|fpmath=|avx|s?sse|fma|f16c|bmi|popcnt).*)"
)
_RELOCATABLE = re.compile(r"-d[cw]|--?(rdc|relocatable-device-code)=true")
_FOR_NVCC = re.compile(
    r"--?(use_fast_math|(expt-)?extended-lambda|(ftz|prec-div|prec-sqrt|fmad|maxrregcount|default-stream)=.*)"
)


_SEARCHES = ("-I", "-isystem", "-iquote", "-include")
_FOR_LINKER = ("-Wl,", "-Xlinker", "-install_name", "-rpath")


class Flags:
    """The flags of one compile."""

    def __init__(self, compiled: Compile, root: Path) -> None:
        self._root, self._cwd, self._is_cuda = root, compiled.cwd, compiled.is_cuda
        self.include_dirs, self.options, self.dropped, self.unknown = (
            list[str]() for _ in range(4)
        )
        self.macros: dict[str, str] = {}  # the last -D or -U of each name
        self.is_relocatable = False
        words = (
            word for flag in compiled.flags if flag.option not in _FOR_LINKER for word in flag.words
        )
        for flag in parse(flatten(words, root / compiled.cwd)):
            # The words of a response file that exists follow it.
            if not (flag.text.startswith("@") and (root / compiled.cwd / flag.text[1:]).is_file()):
                self._add(flag)

    def _add(self, parsed: Flag) -> None:
        flag = parsed.text
        self.is_relocatable |= bool(_RELOCATABLE.fullmatch(flag))
        if parsed.option in _SEARCHES:
            path = posixpath.normpath(posixpath.join(self._cwd, parsed.value))
            if path.startswith(("/", "../")) or not (parsed.value and (self._root / path).exists()):
                kind, flag = self.dropped, "include folders outside the repository"
            elif parsed.option == "-include":
                kind, flag = self.options, self.for_host(f"-include{path}")
            else:
                kind, flag = self.include_dirs, path
        elif UNKNOWN_ANSWER in flag and not _PROVIDED_MACRO.match(flag[2:]):
            kind, flag = self.unknown, flag.replace(UNKNOWN_ANSWER, "$(python ...)")
        elif flag.startswith(("-D", "-U")):
            name = re.split("[=(]", flag[2:])[0]
            is_provided = _PROVIDED_MACRO.fullmatch(name) or CXX_ABI_MACROS.fullmatch(name)
            # A stand-in for TensorFlow's answers may have given a path in the place of a macro.
            is_name = name.isidentifier() and name.isascii()
            if not (is_name and flag.isprintable()) or "/absent/" in flag:
                kind, flag = self.dropped, "macros from TensorFlow"
            elif flag.startswith("-U") or not is_provided:
                self.macros[name] = flag
                return
            else:
                self.macros.pop(name, None)
                kind = self.dropped
        elif _FOR_HOST.fullmatch(flag):
            if self._is_cuda and flag == "-O3":
                return
            kind, flag = self.options, self.for_host(flag)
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

    def for_host(self, flag: str) -> str:
        """Spell a flag of the host compiler's for this compile."""
        return "=".join(for_host([flag])) if self._is_cuda else flag
