"""The other products of an old build: generated files and Python's own extensions."""

import pytest

import environments
from support.old_projects import BESIDE, SPIN, adopt, op, repository
from support.shell import cli
from support.venvs import site_packages
from tf_build_ext._config.pyproject import read_pyproject

pytestmark = pytest.mark.compiler


MODULE = """
    #include <Python.h>
    #include <numpy/npy_common.h>
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, "fast", NAME};
    PyMODINIT_FUNC PyInit_fast(void) { return PyModule_Create(&module); }
"""


@pytest.mark.parametrize("has_setup_py", [True, False])
def test_the_old_builds_other_products_exist_after_a_build(tmp_path, has_setup_py):
    cmake = """
        project(p)
        set(VALUE 7)
        option(FAST "" ON)
        configure_file(config.h.in include/config.h)
        include_directories(${CMAKE_BINARY_DIR}/include)
        file(WRITE ${CMAKE_SOURCE_DIR}/pkg/paths.py "a = 1; b = '\\"\\"\\"'\\n")
        add_library(spin SHARED spin.cc)
    """
    setup = """
        import setuptools, tensorflow
        open("pkg/version.py", "w").write("version = '1.2'")
        setuptools.setup(name="paper", packages=["pkg"])
    """
    helper = """
        from distutils.core import Extension, setup
        import numpy.distutils.absent as numpy
        fast = Extension("fast", ["fast.c"], define_macros=[("NAME", '"quick"')])
        setup(ext_modules=[fast], include_dirs=numpy.get_numpy_include_dirs())
    """
    files = {
        "CMakeLists.txt": cmake,
        "config.h.in": "#cmakedefine FAST\n#cmakedefine SLOW\n#define VALUE @VALUE@",
        "spin.cc": op(
            "Spin",
            "VALUE",
            "#include <config.h>\n#if !defined(FAST) || defined(SLOW)\n#error\n#endif",
        ),
        "pkg/__init__.py": BESIDE.format("libspin.so"),
        "helper/setup.py": helper,
        "helper/fast.c": MODULE,
    }
    project = repository(tmp_path, files | ({"setup.py": setup} if has_setup_py else {}))
    assert list(adopt(project)) == ["pkg/libspin.so"]
    cli("build", cwd=project.root)
    project.python(f"""
        import helper.fast, pkg.paths{", pkg.version" * has_setup_py}
        assert (pkg.lib.spin(), helper.fast.__doc__, pkg.paths.b) == (7, "quick", 3 * '"')
    """)
    assert "has them already" in cli("adopt", cwd=project.root)
    project.write(
        "pyproject.toml",
        (project.root / "pyproject.toml").read_text().replace("VALUE 7", "VALUE 8"),
    )
    project.write("pkg/paths.py", "mine = 1")
    assert "keeping pkg/paths.py" in cli("build", cwd=project.root)
    assert project.answer("pkg/libspin.so") == 8
    assert (project.root / "pkg/paths.py").read_text() == "mine = 1"


def test_cython_modules_of_a_python_2_setup_py_beside_a_src_folder(tmp_path):
    setup = """
        from setuptools import Extension, setup
        modules = {"boxes": "boxes.pyx"}
        setup(ext_modules=[Extension(name, [file]) for name, file in modules.iteritems()])
    """
    files = {"lib/setup.py": setup, "lib/boxes.pyx": "half = 7 / 2", "src/train.py": ""}
    project = repository(tmp_path, SPIN | files)
    adopt(project)
    assert read_pyproject(project.root)["tool"]["setuptools"] == {
        "ext-modules": [
            {
                "name": "lib.boxes",
                "sources": ["lib/boxes.pyx"],
                "extra-compile-args": ["-DCYTHON_LANGUAGE_LEVEL=2"],
                "optional": True,
            }
        ],
        "py-modules": [],
    }
    cython = {"PYTHONPATH": site_packages(environments.ensure("cython", "cython>=3"))}
    cli("build", cwd=project.root, env=cython)
    project.python("import lib.boxes; assert lib.boxes.half == 3")
