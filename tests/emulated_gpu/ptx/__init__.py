"""Translates a kernel's PTX to C++."""
