"""Stage 6: put libraries, loader and manifest in place."""
