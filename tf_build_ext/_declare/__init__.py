"""Stage 1: an extension's options and the environment become validated settings."""
