"""The setuptools front."""
