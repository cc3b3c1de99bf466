"""Which toolkit and architectures a build gets. The nvcc is the real one from NVIDIA's wheels."""

import dataclasses
import os
import shutil
import sys
from pathlib import Path

import pytest

import environments
from support.binaries import CUDA13
from support.shell import fake_gpus, run, script
from support.toolchains import TENSORFLOW
from tf_build_ext import BuildError
from tf_build_ext._config.options import parse_spec
from tf_build_ext._config.settings import read_settings
from tf_build_ext._toolchain import toolkits
from tf_build_ext._toolchain.architectures import nearest_supported
from tf_build_ext._toolchain.cuda import choose_cuda
from tf_build_ext._toolchain.host import find_host_compiler


@pytest.fixture
def choose(tmp_path, monkeypatch):
    """choose_cuda on a machine whose only toolkits are those that a test puts there."""
    monkeypatch.setattr(toolkits, "USUAL_FOLDERS", (f"{tmp_path}/usual/cuda-*",))
    (tmp_path / "bin").mkdir()
    for name in ("g++", "as", "sed"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    interpreter = dataclasses.replace(
        TENSORFLOW.interpreter, prefix=str(tmp_path / "conda"), search_path=(f"{tmp_path}/site",)
    )

    def call(env=(), sources=("a.cc", "a.cu"), cuda_version=(12, 5), **options):
        cache = {"TF_BUILD_EXT_CACHE_DIR": os.environ["TF_BUILD_EXT_CACHE_DIR"]}
        settings = read_settings(tmp_path, {"PATH": f"{tmp_path}/bin", **cache, **dict(env)})
        tensorflow = dataclasses.replace(
            TENSORFLOW, interpreter=interpreter, cuda_version=cuda_version
        )
        spec = parse_spec("demo._ops", sources, options)
        with monkeypatch.context() as patch:
            patch.setattr(sys, "path", [p for p in sys.path if Path(p) != CUDA13.parents[1]])
            host = find_host_compiler(settings)
            return choose_cuda(spec, settings, tensorflow, host, settings.cache_dir)[0]

    return call


def link(path, destination=CUDA13):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(destination)


def toolkit_as_12(root, flags=""):
    """Make a toolkit without cuFFT, whose nvcc calls itself 12.9 and compiles with these flags."""
    for name in ("bin", "include", "nvvm", "lib/libcudart_static.a"):
        (root / "real" / name).parent.mkdir(parents=True, exist_ok=True)
        copy = shutil.copytree if (CUDA13 / name).is_dir() else shutil.copy
        if name in ("bin", "nvvm"):
            link(root / "real" / name, CUDA13 / name)
        else:
            copy(CUDA13 / name, root / "real" / name)
    edits = "s/V13.0/V12.9/; s,real/bin/\\.\\.,real,g"
    real = f'{root}/real/bin/nvcc "$@"'
    compile_ = f"echo >> {root}/compiles; exec {real} {flags}"
    body = f"""case "$*" in *" -c "*) {compile_};; esac\n{real} 2>&1 | sed '{edits}'"""
    script(root / "bin/nvcc", body)


def names(cuda):
    return [name for architecture in cuda.architectures for name in architecture.names]


@pytest.mark.compiler
@pytest.mark.nvcc
@pytest.mark.parametrize("place", ["site/nvidia/cu13", "conda", "usual/cuda-13.0"])
def test_a_toolkit_is_found_in(choose, tmp_path, place):
    link(tmp_path / place)
    assert choose().toolkit.root.resolve() == CUDA13.resolve()


@pytest.mark.compiler
@pytest.mark.nvcc
@pytest.mark.parametrize("variable", ["CUDA_HOME", "CUDA_PATH", "CUDACXX"])
def test_a_variable_wins(choose, tmp_path, variable):
    toolkit_as_12(tmp_path / "conda")
    value = CUDA13 / "bin/nvcc" if variable == "CUDACXX" else CUDA13
    assert choose({variable: str(value)}).toolkit.version[0] == 13


@pytest.mark.compiler
@pytest.mark.nvcc
@pytest.mark.parametrize("kind", ["wrapper", "link"])
def test_an_nvcc_on_path_leads_to_its_toolkit(choose, tmp_path, kind):
    if kind == "link":
        link(tmp_path / "bin/nvcc", CUDA13 / "bin/nvcc")
    else:
        script(tmp_path / "bin/nvcc", f'exec {CUDA13}/bin/nvcc "$@"')
    (library,) = choose(cuda_libraries=["cufft"]).libraries
    assert library.path == CUDA13.resolve() / "lib/libcufft.so.12"


@pytest.mark.compiler
@pytest.mark.nvcc
def test_tensorflows_major_version_is_preferred(choose, tmp_path, caplog):
    link(tmp_path / "site/nvidia/cu13")
    toolkit_as_12(tmp_path / "usual/cuda-12.9")
    assert choose().toolkit.version[0] == 12
    assert "driver" not in caplog.text
    # That one has no cuFFT, so it no longer fits.
    assert choose(cuda_libraries=["cufft"]).toolkit.version[0] == 13
    assert "needs a driver for CUDA 13, libcufft.so.12" in caplog.text


@pytest.mark.compiler
@pytest.mark.nvcc
def test_a_toolkit_that_compiles_beats_one_that_does_not(choose, tmp_path, caplog):
    link(tmp_path / "usual/cuda-13.0")
    (tmp_path / "broken.h").write_text("#ifndef FIXED\n#error cannot work here\n#endif\n")
    toolkit_as_12(tmp_path / "conda", f"-include {tmp_path}/broken.h")
    for _ in range(2):
        assert choose().toolkit.version[0] == 13
    assert "conda/bin/nvcc does not compile here: error: #error cannot work here" in caplog.text
    assert (tmp_path / "conda/compiles").read_text() == "\n"  # The second answer was cached.
    assert choose({"CUDAFLAGS": "-DFIXED"}).toolkit.version[0] == 12


@pytest.mark.compiler
@pytest.mark.nvcc
@pytest.mark.parametrize("built_with", [(11, 8), (14, 0)])
def test_an_unknown_pair_of_versions_is_refused(choose, tmp_path, built_with):
    link(tmp_path / "conda")
    with pytest.raises(BuildError, match=rf"cudaDeviceProp.*\nInstall a CUDA {built_with[0]} "):
        choose(cuda_version=built_with)


@pytest.mark.compiler
@pytest.mark.nvcc
@pytest.mark.parametrize(
    ("name", "remedy"),
    [
        ("cublasLt", "pip install 'cuda-toolkit[cublas]==13.0.*'"),
        ("cudnn", "pip install nvidia-cudnn-cu13"),
        ("homemade", "set CUDA_HOME to one that has it."),
    ],
)
def test_a_remedy_names_only_a_package_from_the_table(choose, name, remedy):
    with pytest.raises(BuildError) as caught:
        choose({"CUDA_HOME": str(CUDA13)}, cuda="required", cuda_libraries=[name])
    assert remedy in caught.value.remedy


@pytest.mark.compiler
@pytest.mark.nvcc
def test_a_library_comes_from_the_wheel_of_the_same_major_version(choose, tmp_path):
    toolkit_as_12(tmp_path / "conda")
    wheel = tmp_path / "site/nvidia/cufft"
    link(wheel / "lib/libcufft.so.11", CUDA13 / "lib/libcufft.so.12")
    with pytest.raises(BuildError, match="nvidia-cufft-cu12"):
        choose(cuda="required", cuda_libraries=["cufft"])
    (tmp_path / "site/nvidia_cufft_cu12-11.2.dist-info").mkdir()
    (library,) = choose(cuda_libraries=["cufft"]).libraries
    assert (library.path, library.include_dir) == (wheel / "lib/libcufft.so.11", wheel / "include")


@pytest.mark.compiler
@pytest.mark.nvcc
def test_a_missing_cufft_ends_with_what_to_install(choose, tmp_path):
    toolkit_as_12(tmp_path / "usual/cuda-12.9")
    with pytest.raises(BuildError, match=r"has no libcufft\n.*pip install nvidia-cufft-cu12"):
        choose(cuda="required", cuda_libraries=["cufft"])


@pytest.mark.compiler
@pytest.mark.nvcc
@pytest.mark.pip
def test_the_wheel_that_is_named_after_nvcc_and_has_none(choose, tmp_path):
    install = ("pip", "install", "--python", sys.executable, "--target", tmp_path / "site")
    run(environments.uv(), *install, "nvidia-cuda-nvcc-cu12")
    with pytest.raises(
        BuildError, match=r"nvcc-cu12 is installed, but has no nvcc.*Install a CUDA 12"
    ):
        choose(cuda="required")


@pytest.mark.compiler
@pytest.mark.nvcc
def test_auto_without_a_toolkit_says_so(choose, caplog):
    assert choose() is None
    assert "building for the CPU only, because no fitting CUDA toolkit" in caplog.text


@pytest.mark.compiler
@pytest.mark.nvcc
@pytest.mark.parametrize(
    ("env", "mode"),
    [({}, "required"), ({"TF_NEED_CUDA": "1"}, "auto"), ({"TF_BUILD_EXT_PUBLISH": "1"}, "auto")],
)
def test_a_demand_for_cuda_lists_where_it_looked(choose, env, mode):
    with pytest.raises(BuildError) as caught:
        choose(env, cuda=mode)
    for place in ("CUDA_HOME", "NVIDIA's wheels", "conda", "PATH", "usual/cuda-*"):
        assert place in str(caught.value)


@pytest.mark.compiler
@pytest.mark.nvcc
def test_when_cuda_is_not_used(choose, tmp_path, caplog):
    link(tmp_path / "conda")
    assert choose({"TF_NEED_CUDA": "1"}, cuda="off") is None
    assert choose({"TF_NEED_CUDA": "1"}, sources=["a.cc"]) is None
    assert choose({"TF_NEED_CUDA": "0", "TF_BUILD_EXT_PUBLISH": "1"}) is None
    assert choose({"TF_NEED_CUDA": "0"}, cuda="required") is not None
    assert choose({"TF_BUILD_EXT_PUBLISH": "1"}, cuda_version=None) is None
    assert "is not a CUDA build" in caplog.text
    with pytest.raises(BuildError, match="is not a CUDA build"):
        choose(cuda="required", cuda_version=None)


@pytest.mark.compiler
@pytest.mark.nvcc
def test_architectures(choose, tmp_path):
    link(tmp_path / "conda")
    tensorflows = ["sm_75", "sm_80", "sm_89", "sm_90", "sm_100", "sm_120", "compute_120"]
    assert names(choose()) == tensorflows
    with pytest.raises(BuildError, match="nvidia-smi shows none"):
        choose(cuda_archs=["native"])
    with pytest.raises(BuildError, match=r"sm_60.\nThis nvcc knows sm_75, sm_80"):
        choose(cuda_archs=["6.0"])

    fake_gpus(tmp_path / "bin", "8.6", "7.5")
    assert names(choose()) == ["sm_75", "sm_86", "compute_86"]
    assert names(choose({"CUDA_VISIBLE_DEVICES": "GPU-1"})) == ["sm_75", "compute_75"]
    assert names(choose({"TF_BUILD_EXT_PUBLISH": "1"})) == tensorflows
    assert names(choose(cuda_archs=["native", "9.0"])) == ["sm_75", "sm_86", "compute_86", "sm_90"]
    assert names(choose({"TF_CUDA_COMPUTE_CAPABILITIES": "8.0"}, cuda_archs=["9.0"])) == ["sm_80"]


@pytest.mark.compiler
@pytest.mark.nvcc
def test_a_gpu_older_than_nvcc_is_not_taken_for_served(choose, tmp_path, caplog):
    link(tmp_path / "conda")
    fake_gpus(tmp_path / "bin", "7.0")
    with pytest.raises(BuildError, match="needs a GPU that nvcc supports"):
        choose(cuda_archs=["native"])
    assert "will not run on this machine's sm_70" in caplog.text


def test_a_gpu_newer_than_nvcc_gets_ptx():
    (architecture,) = nearest_supported([120], [75, 80, 90])
    assert architecture.names == ("sm_90", "compute_90")


@pytest.mark.compiler
@pytest.mark.nvcc
def test_architectures_in_nvcc_flags_count(choose, tmp_path):
    link(tmp_path / "conda")
    flags = ["-gencode", "arch=compute_90,code=sm_90", "-Ikernels/sm_75"]
    assert names(choose(extra_nvcc_args=flags)) == ["sm_90"]
    assert names(choose(extra_nvcc_args=["-arch=sm_86"], cuda_archs=["8.0"])) == ["sm_80", "sm_86"]


@pytest.mark.compiler
@pytest.mark.nvcc
def test_a_typo_is_an_error_and_not_a_cpu_build(choose, tmp_path):
    link(tmp_path / "conda")
    with pytest.raises(BuildError, match="Did you mean 'cufft'"):
        choose(cuda_libraries=["cuftt"])
    with pytest.raises(BuildError, match="CUDACXX names"):
        choose({"CUDACXX": "/absent/nvcc"})
