"""What adopt makes of each kind of build file."""

import pytest

from support.old_projects import KERNEL, PROGRAM, SPIN, adopt, op, repository

pytestmark = pytest.mark.compiler


def test_shell_scripts(tmp_path):
    project = repository(
        tmp_path,
        {
            "tf_ops/sampling/compile.sh": r"""
            #/bin/bash
            set -eu
            TF_INC=$(python2.7 -c 'import tensorflow as tf; print tf.sysconfig.get_include()')
            TF_LFLAGS=( $(python -c 'import tensorflow as tf; print(*tf.sysconfig.get_link_flags())') )
            CUDA=/usr/local/cuda-8.0
            cd "$(dirname "$0")"
            $CUDA/bin/nvcc sampling_g.cu -o sampling_g.cu.o -c -O2 -DGOOGLE_CUDA=1 -DBLOCK=32 -x cu \
                -Xcompiler -fPIC -gencode arch=compute_35,code=sm_35 --use_fast_math &&
            # TF1.2
            #g++ -std=c++11 old.cpp -o sampling_so.so -shared
            LC_ALL=C /opt/gcc-4.8/bin/g++ -std=c++11 sampling.cpp sampling_g.cu.o -o sampling_so.so \
                -shared -fPIC -I $TF_INC -I ../common -I /home/author/include -lcudart -lcublas \
                -L $CUDA/lib64/ ${TF_LFLAGS[@]} -O2 -D_GLIBCXX_USE_CXX11_ABI=0 -DBLOCK=32 -fopenmp -Bodd
        """,
            "tf_ops/sampling/compile_mac.sh": "g++ -shared -undefined dynamic_lookup sampling.cpp -o sampling_so.so",
            "tf_ops/sampling/test.sh": "g++ query.cpp -o query\n./query\nrm -rf ../common",
            "tf_ops/sampling/sampling.cpp": op("Sample"),
            "tf_ops/sampling/sampling_g.cu": KERNEL,
            "tf_ops/sampling/query.cpp": PROGRAM,
            "tf_ops/sampling/sampling.py": """
            import os, tensorflow as tf
            BASE_DIR = os.path.dirname(os.path.abspath(__file__))
            module = tf.load_op_library(os.path.join(BASE_DIR, 'sampling_so.so'))
            print 'loaded'
        """,
            "tf_ops/common/util.h": "",
            "scripts/make_ops.sh": """
            mkdir -p build
            for name in knn pool; do
              nvcc -c -x cu src/${name}_gpu.cc -o build/$name.o -dc
              ${CXX:-g++} -shared src/$name.cc build/$name.o -o build/lib$name.so
              sudo cp build/lib$name.so /usr/lib
            done
            mv build/*.so model/
            g++ -shared src/render.cc -o render.so
        """.replace("\n", "\r\n"),
            **{f"src/{name}.cc": op(name.title()) for name in ("knn", "pool")},
            "src/knn_gpu.cc": KERNEL,
            "src/pool_gpu.cc": "void Plan() { cufftPlan1d(); }",
            "src/render.cc": "void Render() {}",
            "model/ops.py": "tf.load_op_library('model/libknn.so')\ntf.load_op_library('model/nms.so')",
        },
    )
    tables = adopt(project)
    assert list(tables) == ["model/libknn.so", "model/libpool.so", "tf_ops/sampling/sampling_so.so"]
    assert tables["tf_ops/sampling/sampling_so.so"] == {
        "sources": ["tf_ops/sampling/sampling.cpp", "tf_ops/sampling/sampling_g.cu"],
        "define-macros": ["BLOCK=32"],
        "extra-compile-args": ["-fopenmp", "-Itf_ops/common"],
        "extra-nvcc-args": ["--use_fast_math"],
    }
    assert tables["model/libpool.so"] == {
        "sources": ["src/pool.cc"],
        "cuda-sources": ["src/pool_gpu.cc"],
        "rdc": True,
        "cuda-libraries": ["cufft"],
    }
    for words in (
        "sampling_so.so, from tf_ops/sampling/compile.sh",
        "loaded at: tf_ops/sampling/sampling.py:3",
        *("-std=c++11", "-D_GLIBCXX_USE_CXX11_ABI=0", "-gencode", "-lcudart", "-lcublas"),
        "-Bodd was not understood",
        "render.so in scripts/make_ops.sh is skipped, because it registers no TensorFlow op",
        "model/ops.py:2 loads model/nms.so, which no library serves",
    ):
        assert words in project.log


def test_a_makefile(tmp_path):
    project = repository(
        tmp_path,
        {
            "Makefile": """
            TF_INC = `python -c "import tensorflow; print(tensorflow.sysconfig.get_include())"`
            TF_CFLAGS := $(shell python3 -c 'import tensorflow as tf; print(*tf.sysconfig.get_compile_flags())')
            NVCC := $(shell which nvcc)
            ifeq ($(NVCC),)
            $(error nvcc is missing)
            endif
            ifeq ($(shell uname -s),Darwin)
            FLAGS += -undefined dynamic_lookup
            else
            FLAGS += -DON_LINUX
            endif
            SOURCES = $(wildcard ops/*.cc)

            all: torch
            torch: libcore.a
            > $(CXX) -shared pytorch/binding.cc libcore.a -o torch_op.so
            tensorflow: pkg/cpu.so pkg/gpu.so
            libcore.a: lib/core.o
            > $(AR) -crv $@ $^
            lib/core.o: /usr/local/cuda-9.0/include/cuda.h
            %.o: %.cc
            > $(CXX) $(FLAGS) -c $< -o $@ -Iinclude
            pkg/cpu.so: $(SOURCES) libcore.a
            > $(CXX) -shared $(FLAGS) $(SOURCES) -L. -lcore -lz -I$(TF_INC) -o $@
            pkg/gpu.so: $(SOURCES) libcore.a
            > cd ops && $(NVCC) -c kernel.cu $(FLAGS) -DWITH_GPU
            > $(CXX) -shared $(FLAGS) $(TF_CFLAGS) -DWITH_GPU $^ ops/kernel.o -o $@
            clean:
            > rm -rf *
        """,
            "ops/a.cc": op(),
            "ops/kernel.cpp": KERNEL,
            "lib/core.cc": "",
            "lib/core.o": "stale",
            "include/core.h": "",
            "pkg/cpu.so": "stale",
            "pytorch/binding.cc": "#include <torch/extension.h>",
        },
    )
    (project.root / "ops/kernel.cu").symlink_to("kernel.cpp")
    core = {"path": "lib/core.cc", "args": ["-Iinclude"]}
    assert adopt(project) == {
        "pkg/cpu.so": {
            "sources": ["ops/a.cc", core],
            "define-macros": ["ON_LINUX"],
            "libraries": ["z"],
        },
        "pkg/gpu.so": {
            "sources": [{"path": "ops/a.cc", "args": ["-DWITH_GPU"]}, "ops/kernel.cu", core],
            "define-macros": ["ON_LINUX"],
            "extra-nvcc-args": ["-DWITH_GPU"],
        },
    }
    assert "torch_op.so in Makefile is skipped" in project.log


def test_cmake(tmp_path):
    project = repository(
        tmp_path,
        {
            "CMakeLists.txt": """
            cmake_minimum_required(VERSION 2.8)
            project(Paper LANGUAGES CXX CUDA)
            list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
            find_package(CUDA 9.0 EXACT REQUIRED)
            find_package(TensorFlow REQUIRED)
            find_package(OpenMP)
            include(ExternalProject)
            ExternalProject_Add(gtest URL https://example.invalid/gtest.zip)
            if(NOT EXISTS "${TF_INC}/tensorflow/core")
              message(FATAL_ERROR "no TensorFlow")
            endif()
            set(CMAKE_CXX_FLAGS "${CMAKE_CXX_FLAGS} -std=c++11 -DFROM_FLAGS ${OpenMP_CXX_FLAGS}")
            add_definitions(-DDIRECTORY=1 -D_GLIBCXX_USE_CXX11_ABI=0)
            include_directories(SYSTEM ${TF_INC})
            add_library(core STATIC core/core.cc)
            target_include_directories(core PUBLIC $<BUILD_INTERFACE:${Paper_SOURCE_DIR}/core>)
            target_compile_definitions(core PUBLIC FROM_CORE)
            add_executable(demo demo.cc)
            add_subdirectory(ops)
        """,
            "cmake/FindTensorFlow.cmake": """
            execute_process(COMMAND python -c
              "import tensorflow as tf; print(tf.__version__); print(tf.sysconfig.get_include())"
              OUTPUT_VARIABLE ANSWER RESULT_VARIABLE FAILED)
            string(REPLACE "\\n" ";" ANSWER ${ANSWER})
            list(GET ANSWER 1 TF_INC)
            macro(add_operation name)
              cuda_add_library(${name}_cu STATIC ${name}.cu OPTIONS -DIN_KERNELS)
              add_library(${name} SHARED ${name}.cc)
              target_link_libraries(${name} ${name}_cu core CUDA::cudart tensorflow_framework)
            endmacro()
        """,
            "ops/CMakeLists.txt": """
            if(CUDA_FOUND)
              add_operation(warp)
            endif()
            add_custom_command(OUTPUT by_hand.o COMMAND /usr/local/cuda-7.5/bin/nvcc
              "-c -x cu" ${CMAKE_CURRENT_SOURCE_DIR}/warp.cu -o by_hand.o)
            find_library(PNG NAMES png png16)
            add_library(by_hand SHARED warp.cc by_hand.o)
            target_link_libraries(by_hand ${PNG})
            file(GLOB SOURCES plain/*.cc)
            add_library(plain MODULE ${SOURCES})
            set_target_properties(plain PROPERTIES PREFIX "" OUTPUT_NAME _plain_op
              LIBRARY_OUTPUT_DIRECTORY ${CMAKE_SOURCE_DIR}/paper)
        """,
            "ops/warp.cc": op("Warp"),
            "ops/warp.cu": KERNEL,
            "ops/plain/op.cc": op("Plain", before="#include <thrust/reduce.h>"),
            "core/core.cc": "",
            "demo.cc": PROGRAM,
            "paper/warp.py": """
            from pathlib import Path
            ops = tf.load_op_library(str(Path(__file__).resolve().parent / ("lib%s.so" % "warp")))
        """,
        },
    )
    assert adopt(project) == {
        "build/ops/libby_hand.so": {
            "sources": ["ops/warp.cc", "ops/warp.cu"],
            "extra-compile-args": ["-fopenmp", "-DFROM_FLAGS", "-DDIRECTORY=1"],
            "libraries": ["png"],
        },
        "paper/_plain_op.so": {
            "sources": ["ops/plain/op.cc"],
            "cuda": "required",
            "define-macros": ["FROM_FLAGS", "DIRECTORY=1"],
            "undef-macros": ["GOOGLE_CUDA"],
            "extra-compile-args": ["-fopenmp"],
        },
        "paper/libwarp.so": {
            "sources": ["ops/warp.cc", "ops/warp.cu", "core/core.cc"],
            "define-macros": ["DIRECTORY=1"],
            "extra-compile-args": ["-fopenmp", "-Icore", "-DFROM_FLAGS", "-DFROM_CORE"],
            "extra-nvcc-args": ["-DIN_KERNELS"],
        },
    }


def test_bazel(tmp_path):
    project = repository(
        tmp_path,
        {
            "WORKSPACE": 'load("//tf:configure.bzl", "tf_configure")',
            "paper/rules.bzl": """
            load("@local_config_tf//:build_defs.bzl", "D_GLIBCXX_USE_CXX11_ABI")
            load("@local_config_cuda//cuda:build_defs.bzl", "if_cuda", "if_cuda_is_configured")

            def custom_op_library(name, srcs = [], cuda_srcs = [], deps = [], **kwargs):
                deps = deps + ["@local_config_tf//:libtensorflow_framework"]
                if cuda_srcs:
                    native.cc_library(
                        name = name + "_gpu",
                        srcs = cuda_srcs,
                        copts = if_cuda(["-x cuda", "-nvcc_options=relaxed-constexpr", "-nvcc_options=ftz=true"]),
                    )
                    deps = deps + if_cuda_is_configured([":" + name + "_gpu"])
                copts = select({"//paper:windows": ["/DWIN32"], "//conditions:default": [D_GLIBCXX_USE_CXX11_ABI]})
                native.cc_binary(name = name, srcs = srcs, copts = copts, linkshared = 1, deps = deps, **kwargs)
        """,
            "paper/image/BUILD": """
            load("//paper:rules.bzl", "custom_op_library")
            load("@org_tensorflow//tensorflow:tensorflow.bzl", "tf_copts", "tf_custom_op_library")
            package(default_visibility = ["//visibility:public"])

            custom_op_library(
                name = "_warp.so",
                srcs = glob(["cc/**/*.cc"], exclude = ["**/*_test.cc", "**/*.cu.cc"]),
                cuda_srcs = ["cc/warp.cu.cc", "cc/warp.h"],
                deps = ["//paper/util", "@boost//:graph"],
            )
            [tf_custom_op_library(
                name = "python/_%s.so" % name, srcs = [name + ".cc"], gpu_srcs = [name + "_gpu.cc"], copts = tf_copts()
            ) for name in ["blur"]]
            cc_binary(name = "tool", srcs = ["tool.cc"])
            py_test(name = "warp_test", srcs = ["warp_test.py"], data = [":_warp.so"])
        """,
            "paper/util/BUILD": """
            cc_library(name = "util", srcs = [":files"], deps = [":config_cc"], defines = ["UTIL"])
            filegroup(name = "files", srcs = ["util.cc"])
            cc_proto_library(name = "config_cc", deps = [":config"])
            proto_library(name = "config", srcs = ["config.proto"])
        """,
            "paper/util/util.cc": "",
            "paper/util/config.proto": "",
            "paper/image/cc/kernels/warp.cc": op("Warp"),
            "paper/image/cc/warp_test.cc": PROGRAM,
            "paper/image/cc/warp.cu.cc": KERNEL,
            "paper/image/blur.cc": op("Blur"),
            "paper/image/blur_gpu.cc": KERNEL,
            "paper/image/python/blur.py": "load_library.load_op_library(resource_loader.get_path_to_datafile('_blur.so'))",
        },
    )
    assert adopt(project) == {
        "paper/image/_warp.so": {
            "sources": [
                {"path": "paper/image/cc/kernels/warp.cc", "args": ["-DUTIL"]},
                {"path": "paper/util/util.cc", "args": ["-DUTIL"]},
                "paper/image/cc/warp.cu.cc",
                "paper/util/config.proto",
            ],
            "include-dirs": ["."],
            "extra-nvcc-args": ["--ftz=true"],
        },
        "paper/image/python/_blur.so": {
            "sources": ["paper/image/blur.cc"],
            "cuda-sources": ["paper/image/blur_gpu.cc"],
            "include-dirs": ["."],
        },
    }
    assert "depends on @boost//:graph, which is not in the repository" in project.log
    assert "loaded at: paper/image/python/blur.py:1" in project.log


def test_a_setup_py_that_links_what_cmake_has_built(tmp_path):
    setup = """
        import os, sys, setuptools
        if "TENSORFLOW_SRC_PATH" not in os.environ or not os.path.exists("../build/libloss.so"):
            sys.exit("Build the library first.")
        kernels = setuptools.Extension("loss.kernels", ["src/op.cc"], libraries=["loss"])
        setuptools.setup(name="loss", ext_modules=[kernels])
    """
    files = {
        "CMakeLists.txt": "add_library(loss SHARED src/loss.cc)",
        "src/loss.cc": "",
        "include/loss.h": "",
        "binding/setup.py": setup,
        "binding/src/op.cc": op(before='#include "loss.h"'),
        "binding/loss/__init__.py": "tf.load_op_library(imp.find_module('kernels', __path__)[1])",
    }
    project = repository(tmp_path, files)
    table = {"sources": [{"path": "binding/src/op.cc", "args": ["-Iinclude"]}, "src/loss.cc"]}
    assert adopt(project) == {"binding/loss/kernels.so": table}
    assert "loaded at: binding/loss/__init__.py:1" in project.log


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "make.sh",
            "nvcc -c op.cu -o op.cu.o -I $UNSET -DA\n$CXX -shared -I $UNSET op.cc op.cu.o -DA -L $UNSET -o op.so",
        ),
        (
            "make.sh",
            "[ -d /usr/local/cuda-8.0/ ] && GPU=op.cu\ncd $(git rev-parse --show-toplevel)\nnvcc -DA -shared op.cc $GPU -o op.so",
        ),
        (
            "make.sh",
            "#nvcc -c op.cu -o op.cu.o\ng++ -DA -shared /home/author/paper/op.cc op.cu.o -o op.so",
        ),
        (
            "make.sh",
            "mkdir build; cd build; g++ -DA -c ../op.cc; nvcc -DA -c ../op.cu -o z.o; g++ -shared *.o -o ../op.so",
        ),
        (
            "Makefile",
            "ifndef TF_ROOT\n$(error Set TF_ROOT)\nendif\nop.so:\n> nvcc -DA -shared op.cc op.cu -o $@",
        ),
        (
            "CMakeLists.txt",
            """
            find_library(TF NAMES libtensorflow_framework.so)
            add_library(op SHARED op.cc op.cu)
            target_link_libraries(op ${TF})
            target_compile_definitions(op PRIVATE $<$<AND:$<BOOL:ON>,$<COMPILE_LANGUAGE:CUDA>>:A> $<$<CONFIG:Debug>:B>)
            set_source_files_properties(op.cc PROPERTIES COMPILE_DEFINITIONS A)
            """,
        ),
        (
            "setup.py",
            """
            import os, setuptools, tensorflow.compat.v1 as tf
            from setuptools.command.build_ext import build_ext
            assert os.path.isdir(tf.sysconfig.get_include() + "/external/nsync/public")
            class Build(build_ext):
                def build_extensions(self):
                    self.extensions[0].define_macros.append(("A", None))
                    build_ext.build_extensions(self)
            op = setuptools.Extension("op", ["op.cc", "op.cu"], extra_compile_args=tf.sysconfig.get_compile_flags())
            setuptools.setup(name="paper", ext_modules=[op], cmdclass={"build_ext": Build})
            """,
        ),
    ],
)
def test_other_ways_to_build_one_library(tmp_path, name, text):
    files = {name: text, "op.cc": op(), "op.cu": KERNEL, "op.py": "tf.load_op_library('op.so')"}
    table = {"sources": ["op.cc", "op.cu"], "define-macros": ["A"]}
    assert adopt(repository(tmp_path, files)) == {"op.so": table}


OWN_FLAGS = {
    "make.sh": """
        g++ -c op.cc -DALL -Ia
        $UNSET_LAUNCHER g++-4.8 -c other.cc -DALL -DONE=$(python -c 'print(3 - 2)') @flags -Ib
        echo -DT=float -o f.o -DT=double -o d.o | xargs -n3 g++ -DALL -c twice.cc
        g++ -c twice.cc -o gone.o -DGONE; rm gone.o
        g++ -shared op.o other.o [fg]*.o d.o -o libop.so
    """,
    "Makefile": """
        CXXFLAGS = -DALL
        libop.so: op.o other.o twice.a
        > $(CXX) -shared $^ -o $@
        op.o: CXXFLAGS += -Ia
        other.o: CXXFLAGS += -DONE=0 -DONE=1 -ffast-math -Ib
        twice.a: float.o double.o
        > ar rcs $@ $^
        float.o double.o: twice.cc
        > $(CXX) $(CXXFLAGS) -DT=$(basename $@) -c $< -o $@
    """,
    "CMakeLists.txt": """
        add_definitions(-DALL)
        add_library(private INTERFACE)
        target_compile_definitions(private INTERFACE HIDDEN)
        add_library(between INTERFACE)
        target_link_libraries(between INTERFACE $<LINK_ONLY:private>)
        foreach(type float double)
          add_library(${type} OBJECT twice.cc)
          target_compile_definitions(${type} PRIVATE T=${type})
        endforeach()
        add_library(op SHARED op.cc other.cc $<TARGET_OBJECTS:float> $<TARGET_OBJECTS:double>)
        target_link_libraries(op between)
        set_source_files_properties(op.cc PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_SOURCE_DIR}/a)
        set_source_files_properties(other.cc PROPERTIES
          COMPILE_DEFINITIONS ONE=1 COMPILE_OPTIONS -ffast-math COMPILE_FLAGS -Ib)
    """,
}


@pytest.mark.parametrize("name", OWN_FLAGS)
def test_each_source_keeps_its_own_flags(tmp_path, name):
    main = """
        #include <value.h>
        #if defined(ONE) || defined(__FAST_MATH__)
        #error these are for other.cc
        #endif
        int Other(), Size(float), Size(double);
    """
    files = {
        name: OWN_FLAGS[name],
        "op.cc": op(value="VALUE + Other() + Size(0.f) + Size(0.)", before=main),
        "other.cc": "#include <value.h>\nint Other() { return VALUE * ONE * __FAST_MATH__; }",
        "twice.cc": "int Size(T) { return sizeof(T); }",
        "a/value.h": "#define VALUE 1000",
        "b/value.h": "#define VALUE 200",
        "flags": "-ffast-math",
    }
    project = repository(tmp_path, files)
    sources = [
        {"path": "op.cc", "args": ["-Ia"]},
        {"path": "other.cc", "args": ["-ffast-math", "-DONE=1", "-Ib"]},
        {"path": "twice.cc", "args": ["-DT=float"]},
        {"path": "twice.cc", "args": ["-DT=double"]},
    ]
    assert [*adopt(project).values()] == [{"sources": sources, "define-macros": ["ALL"]}]
    if name == "make.sh":  # The others have the same table.
        project.build()
        project.python(
            "import tensorflow as tf; assert tf.load_op_library('./libop.so').answer() == 1212"
        )


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "BUILD",
            """
            filegroup(name = "files", srcs = ["a.cu"])
            cc_library(name = "a", srcs = [":files"], local_defines = ["A"])
            cc_library(name = "b", srcs = ["b.cu"], copts = ["--use_fast_math"])
            cc_binary(name = "libop.so", srcs = ["op.cc"], deps = [":a", ":b"], defines = ["OP"])
            """,
        ),
        (
            "CMakeLists.txt",
            """
            cuda_compile(A a.cu OPTIONS -DA)
            set(CUDA_NVCC_FLAGS --use_fast_math)
            cuda_compile(B b.cu)
            add_library(op SHARED op.cc ${A} ${B})
            set(CMAKE_CXX_FLAGS -DOP)
            """,
        ),
    ],
)
def test_each_cuda_source_keeps_its_own_flags(tmp_path, name, text):
    files = {name: text, "op.cc": op(), "a.cu": KERNEL, "b.cu": KERNEL}
    (table,) = adopt(repository(tmp_path, files)).values()
    own = [{"path": "a.cu", "args": ["-DA"]}, {"path": "b.cu", "args": ["--use_fast_math"]}]
    assert table.pop("include-dirs", ["."]) == ["."]
    assert table == {"sources": ["op.cc", *own], "extra-compile-args": ["-DOP"]}


def test_nvccs_long_options(tmp_path):
    script = """
        nvcc --device-c k.cu --output-file gpu.o --define-macro A,B=2 --x=cu
        nvcc --shared spin.cc gpu.o --output-file=spin.so --library z
    """
    assert adopt(repository(tmp_path, SPIN | {"make.sh": script, "k.cu": KERNEL})) == {
        "spin.so": {
            "sources": ["spin.cc", "k.cu"],
            "extra-nvcc-args": ["-DA", "-DB=2"],
            "rdc": True,
            "libraries": ["z"],
        }
    }
