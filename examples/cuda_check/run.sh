#!/bin/sh
# Runs the examples' CUDA kernels against plain references, and times them. It needs nvcc, cuFFT
# and a GPU, and no TensorFlow. With --host it needs no GPU, and runs each thread's work on the CPU.
#
#   examples/cuda_check/run.sh [--host] [EXAMPLE...]
set -eu
here=$(cd "$(dirname "$0")" && pwd)
nvcc=${CUDACXX:-${CUDA_HOME:+$CUDA_HOME/bin/}nvcc}
mode= architecture=native
if [ "${1:-}" = --host ]; then
  mode=--host architecture=sm_80
  shift
fi
[ $# -gt 0 ] || set -- zero_out bilinear_fft sparse_conv

# NVIDIA's wheels have no lib64, which nvcc expects, and no libcufft.so link.
include=$("$nvcc" --dryrun -E -x cu /dev/null 2>&1 | sed -n 's/^#\$ INCLUDES="-I\([^"]*\)".*/\1/p')
libraries=$include/../lib
cufft=-lcufft
for file in "$libraries"/libcufft.so.*; do
  [ ! -e "$file" ] || cufft="-Xlinker $file"
done

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
status=0
for name; do
  echo "== $name"
  link=
  [ "$name" != bilinear_fft ] || link=$cufft
  # shellcheck disable=SC2086 # these hold several words
  "$nvcc" -std=c++17 -O2 -arch=$architecture --expt-relaxed-constexpr -DGOOGLE_CUDA=1 \
    ${CUDAFLAGS:-} -I"$here/../$name/csrc" "$here/$name.cu" "$here/../$name"/csrc/*.cu \
    -L"$libraries" $link -o "$work/$name"
  LD_LIBRARY_PATH=$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} "$work/$name" $mode || status=1
done
exit $status
