#!/bin/sh
# Runs the examples' CUDA kernels against plain references, and times them. README.md has the modes.
#
#   examples/cuda_check/run.sh [--cpu] [EXAMPLE...]
exec "${PYTHON:-python3}" "$(dirname "$0")/check.py" "$@"
