# bash reads this before a repository's script, recipe or command. It records the compilers instead
# of running them, so a build takes a moment and needs no old toolchain. The sandbox, and nothing
# here, keeps the other programs from doing harm.
#
# ADOPT_LOG is the record. ADOPT_ABSENT is the folder that stands for TensorFlow's and CUDA's. Both
# are in one temporary folder with ADOPT_COPY, the copy of the repository.

_adopt_record() {
  builtin printf '%s\0' "$PWD" "$#" "$@" >> "$ADOPT_LOG"
}

# Scripts ask Python for TensorFlow's folders, often in ways that no longer run.
_adopt_python() {
  local rest="$*" tf="$ADOPT_ABSENT/tensorflow"
  local asked='get_(compile_flags|link_flags|include|lib|python_inc)|__(version|path|file)__|ABI_FLAG|abi_flag'
  [[ $rest == *torch* ]] && tf="$ADOPT_ABSENT/torch"
  # An empty answer would leave a comparison or a flag without its operand.
  [[ $rest == *print* && ! $rest =~ $asked ]] && echo "$ADOPT_UNKNOWN"
  while [[ $rest =~ $asked ]]; do
    rest=${rest#*"${BASH_REMATCH[0]}"}
    case ${BASH_REMATCH[0]} in
      get_compile_flags) echo "-I$tf/include -D_GLIBCXX_USE_CXX11_ABI=1" ;;
      get_link_flags) echo "-L$tf -ltensorflow_framework" ;;
      get_include | get_python_inc) echo "$tf/include" ;;
      __version__) echo 2.15.0 ;;
      ABI_FLAG | abi_flag) echo 1 ;;
      *) echo "$tf" ;;
    esac
  done
}

# Python runs what has nothing to do with TensorFlow, since a flag may have what that prints.
_adopt_run_python() {
  local file=
  if [[ $# == 1 || $2 == - ]]; then builtin set -- "$1" -c "$(builtin command cat)" "${@:3}"; fi
  [[ -f $2 ]] && file=$(< "$2")
  if [[ $2 != -m && ! "$* $file" =~ tensorflow|torch|keras|setup\( ]]; then
    builtin command "$ADOPT_PYTHON" "${@:2}" && return
  fi
  _adopt_python "$@"
}

_adopt_run() {
  local name=${1##*/} word previous=
  case $name in
    ccache | env | nice | sudo | time)
      shift
      while [[ $1 == -* || $1 == *=* ]]; do
        [[ $1 == -* ]] || local -x "$1"
        shift
      done
      [[ $# == 0 ]] || _adopt_run "$@"
      return ;;
    bash | sh | dash | zsh) builtin command bash "${@:2}"; return ;;
    make | gmake) builtin command make --ignore-errors "SHELL=$BASH" "${@:2}"; return ;;
    which) [[ $2 == nvcc ]] && echo "$CUDA_HOME/bin/nvcc" || echo "$2"; return 0 ;;
    python | python[23] | python[23].*) _adopt_run_python "$@" ;;
    git) if [[ $* == *--show-toplevel* ]]; then echo "$ADOPT_COPY"; else builtin command git "${@:2}"; fi ;;
    nvcc) [[ $2 == --version || $2 == -V ]] && echo "Cuda compilation tools, release 12.0, V12.0.76" ;;
    # These build or download, and the script has to go on as if they had.
    *++ | *++-[0-9]* | *cc | *cc-[0-9]* | *clang | *clang-[0-9]* | mpicxx | icpc | \
      ld | *-ld | ar | *-ar | ranlib | strip | cmake | ctest | bazel* | ninja | protoc | \
      apt* | brew | conda | curl | docker | pip | pip[23]* | wget | yum) ;;
    # These may fail for want of a real output, or of a system folder to put it in.
    chmod | mkdir | touch) builtin command "$name" "${@:2}" ;;
    # Without the sandbox, these could put an empty output in the place of a real file.
    cp | install | ln | mv | rm) [[ $ADOPT_IS_CONFINED ]] && builtin command "$name" "${@:2}" ;;
    *)
      if [[ -f $1 && ( $1 == *.sh || $(builtin command head -c 40 "$1" | builtin command tr -d '\0') == '#!'*sh* ) ]]; then
        builtin command bash "$@"
        return
      elif [[ -s $(builtin type -P -- "$1") ]]; then
        builtin command "$@"
        return
      fi ;;
  esac
  _adopt_record "$@"
  # Later commands may look for the output.
  for word in "$@"; do
    [[ $previous == -o && ! -e $word ]] && { : > "$word"; } 2> /dev/null
    if [[ " $* " == *" -c "* && " $* " != *" -o"* && $word =~ ([^/]+)\.(c|cc|cpp|cu)$ ]]; then
      : >> "${BASH_REMATCH[1]}.o"
    fi
    previous=$word
  done
  return 0
}

# Just before a command runs, a function takes its name. That works for absolute paths too.
_adopt_intercept() {
  local text=$BASH_COMMAND
  local assignment='^[A-Za-z_][A-Za-z_0-9]*=("[^"]*"|'"'[^']*'"'|[^[:space:]"`('"'"'])*[[:space:]]+'
  local first='^("[^"]*"|\$\([^)]*\)|`[^`]*`|[^[:space:]])+'
  while [[ $text =~ $assignment ]]; do text=${text#"${BASH_REMATCH[0]}"}; done
  [[ $text =~ ^[A-Za-z_][A-Za-z_0-9]*(\[[^]]*\])?\+?= ]] && return 0
  # A word such as $LAUNCHER may expand to nothing.
  while [[ $# == 0 && $text != [\(\<\>]* && $text =~ $first ]]; do
    text=${text#"${BASH_REMATCH[0]}"}
    eval "builtin set -- ${BASH_REMATCH[0]}" 2> /dev/null || return 0
    text=${text# }
  done
  [[ $1 =~ ^[A-Za-z0-9_./+@-]+$ ]] || return 0
  case $(builtin type -t -- "$1") in
    file | '') eval "function $1 { _adopt_run $1 \"\$@\"; }" ;;
  esac
  return 0
}

# These builtins would start a program without looking for a function of its name.
command() {
  [[ $1 == -[vV] ]] && builtin set -- which "$2"
  _adopt_run "$@"
}
exec() {
  [[ $# == 0 ]] || { _adopt_run "$@"; exit; }
}

# `set +eu` keeps a script from stopping at what is missing here.
builtin set -o functrace
trap '[[ ${FUNCNAME[0]-} == _adopt_* ]] || { builtin set +eu; _adopt_intercept; }' DEBUG
