"""Two emulated GPUs for the unmodified TensorFlow. README.md says how they work."""
