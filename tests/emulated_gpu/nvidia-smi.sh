#!/bin/sh
# The plugin's one query. With this answer, a build compiles for 8.0 and adds the PTX.
echo '0, GPU-emulated-0, 8.0, 580.65.06'
echo '1, GPU-emulated-1, 8.0, 580.65.06'
