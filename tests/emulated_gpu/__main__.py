"""Usage: COMMAND... Runs it with the emulated GPUs, and a CUDA 13 toolkit that builds for them."""

import os
import sys

from .build import environment

variables = {name: str(value) for name, value in environment().items()}
os.execvpe(sys.argv[1], sys.argv[1:], {**os.environ, **variables})
