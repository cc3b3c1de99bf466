"""CMake files that adopt can read only with help."""

import pytest

from support.old_projects import SPIN, adopt, op, repository

pytestmark = pytest.mark.compiler


def test_cmake_with_imported_targets_a_binary_folder_and_tensorflows_macros(tmp_path):
    code = """
        execute_process(COMMAND python -c "import tensorflow as tf; print(tf.sysconfig.get_compile_flags()[1][2:])"
          OUTPUT_VARIABLE MACROS)
        add_library(spin SHARED spin.cc)
        target_compile_definitions(spin PRIVATE ${MACROS} _GLIBCXX_DEBUG)
        target_link_libraries(spin OpenGL::EGL Boost::graph Threads::Threads)
    """
    files = {
        "CMakeLists.txt": "project(p)\nadd_subdirectory(code out)",
        "code/CMakeLists.txt": code,
    }
    project = repository(tmp_path, files | {"code/spin.cc": op("Spin")})
    table = {"sources": ["code/spin.cc"], "libraries": ["EGL", "boost_graph"]}
    assert adopt(project) == {"build/out/libspin.so": table}


def test_cmake_goes_on_after_a_condition_that_it_cannot_evaluate(tmp_path):
    cmake = "include(CTest)\nif(${UNSET} EQUAL 0)\nadd_definitions(-DB)\nendif()\nadd_definitions(-DA)\nadd_library(spin SHARED spin.cc)"
    project = repository(tmp_path, SPIN | {"CMakeLists.txt": cmake})
    assert adopt(project) == {"spin.so": {"sources": ["spin.cc"], "define-macros": ["A"]}}
    assert "CMakeLists.txt:2 is skipped" in project.log
