#!/bin/sh
# XLA gives the driver only machine code, so this appends the PTX to what the real ptxas writes.
"$(dirname "$0")/real-ptxas" "$@" || exit
ptx=$1
while [ $# -gt 0 ]; do
  if [ "$1" = -o ]; then
    cat "$ptx" >> "$2"
    printf '\0' >> "$2"
  fi
  shift
done
