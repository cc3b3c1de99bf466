"""Measurements, each beside its peer in one run: `python3 tools/dev.py bench NAME`."""
