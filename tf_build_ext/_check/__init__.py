"""Try to prove an op wrong, for `tf-build-ext check` and `testing.check_op`."""
