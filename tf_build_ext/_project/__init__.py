"""A project's extensions, and building and installing them, with or without setuptools."""
