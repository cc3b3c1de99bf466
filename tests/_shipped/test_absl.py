"""Builds of one TensorFlow version with another absl. tests/slow/platforms has conda-forge's."""

import pytest

import environments
from support.suites import in_full
from support.venvs import site_packages
from tf_build_ext._shared import _absl
from tf_build_ext._util.elf import exported


@pytest.mark.pip
@pytest.mark.parametrize("version", ["2.15", in_full("2.19"), "2.22"])
def test_the_namespace_is_the_one_in_tensorflows_symbols(version, tmp_path):
    folder = site_packages(environments.tensorflow(version)) / "tensorflow"
    namespace = _absl.absl_namespace([tmp_path, folder / "include"])
    symbol = f"_ZN4absl{len(namespace)}{namespace}5Mutex6UnlockEv"
    spellings = [symbol, symbol.replace("Unlock", "unlock")]
    assert exported(folder / "libtensorflow_framework.so.2", spellings)


@pytest.mark.parametrize(
    ("built", "running", "kept", "is_explained"),
    [
        (["lts_1", "lts_2"], "lts_2", ["lts_2"], False),
        (["lts_1", "lts_2"], "lts_3", ["lts_1", "lts_2"], True),
        (["lts_1", "lts_2"], None, ["lts_1", "lts_2"], False),
        ([None], "lts_2", [None], False),
    ],
)
def test_the_loaders_choice(monkeypatch, built, running, kept, is_explained):
    monkeypatch.setattr(_absl, "_running_namespace", lambda: running)
    libraries = [{"tensorflow": {"absl": name} if name else {}} for name in built]
    chosen = _absl.with_running_absl(libraries)
    assert [library["tensorflow"].get("absl") for library in chosen] == kept
    assert bool(_absl.absl_mismatch(chosen[0])) == is_explained
