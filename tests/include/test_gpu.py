"""The header's GPU features, in the real TensorFlow. `dev.py gpu` has the other releases."""

import pytest

from support.gpu import check_header_on_gpu

pytestmark = [pytest.mark.compiler, pytest.mark.nvcc, pytest.mark.pip]


@pytest.mark.long
def test_on_an_emulated_gpu(tmp_path):
    check_header_on_gpu(tmp_path)
