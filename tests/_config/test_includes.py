"""Which #include lines count, for a wheel's range and for an sdist."""

import pytest

import tf_build_ext
from tf_build_ext._config.options import parse_spec
from tf_build_ext._config.portable import includes_op_header, uses_only_op_header
from tf_build_ext._setuptools.sdist import source_files

OURS = "#include <tf_build_ext/op.h>\n"


def is_header_only(project, text, **options):
    (project.root / "op.cc").write_bytes(text.encode())
    return uses_only_op_header(parse_spec("op", ["op.cc"], options), project.root)


def check_whether_it_counts(project, text, counts):
    project.write("data/table.def", "")
    assert is_header_only(project, text.replace("NAME", "tf_build_ext/op.h")) == counts
    assert is_header_only(project, f"{text}\n{OURS}".replace("NAME", "tensorflow/c/a.h")) != counts
    (project.root / "op.cc").write_bytes(text.replace("NAME", "data/table.def").encode())
    files = source_files(parse_spec("op", ["op.cc"], {}), project.root)
    assert ("data/table.def" in files) == counts


@pytest.mark.parametrize(
    "text",
    [
        "// #include <NAME>",
        "/* before\n#include <NAME>\n*/",
        "// continued \\\r\n#include <NAME>",
        "int n = 1'000; /* it's\n#include <NAME>\n*/",
        'auto advice = "#include <NAME>";',
        'auto code = R"c++(\n#include <NAME>\n)c++";',
        "#if 0\n#ifdef A\n#else\n#include <NAME>\n#endif\n#endif",
        "#if (false) && A // old\n#include <NAME>\n#endif",
        "#if 1\n#else\n#include <NAME>\n#endif",
    ],
)
def test_an_include_that_no_compiler_reads(project, text):
    check_whether_it_counts(project, text, False)


@pytest.mark.parametrize(
    "text",
    [
        '\ufeff#include "NAME"\r\n',
        "int a;\r#include<NAME>\r",
        "/* a */ # /* b */ include \\\n <NAME> // c",
        'auto glob = "a/*"; char quote = \'"\';\n#include <NAME>\n/* */',
        "#if 0\n#else\n#include <NAME>\n#endif",
        "#if 0 && A || B\n#include <NAME>\n#endif",
        "#if 0\n#endif\n#ifdef A\n#include <NAME>\n#endif",
    ],
)
def test_an_include_that_a_compiler_may_read(project, text):
    check_whether_it_counts(project, text, True)


def test_the_projects_headers_are_followed_and_ours_are_not(project):
    project.write("inc/größe.h", f'#include "größe.h"\n{OURS}')
    project.write("inc/classic.h", '#include "tensorflow/core/framework/op.h"')
    assert is_header_only(project, "#include <größe.h>", extra_compile_args=["-I", "inc"])
    assert not is_header_only(project, f"{OURS}#include <classic.h>", include_dirs=["inc"])
    assert includes_op_header(parse_spec("op", ["op.cc"], {}), project.root)
    assert is_header_only(project, OURS, include_dirs=[tf_build_ext.get_include()])
