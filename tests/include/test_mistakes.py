"""An author's mistake fails the build, with the op, the parameter and the fix."""

import re

import pytest

from support.projects import quick_op
from support.shell import run
from tf_build_ext._diagnose.op_header import op_header_remedy
from tf_build_ext._model import PUBLIC_HEADERS

pytestmark = pytest.mark.compiler

START = "#include <tf_build_ext/op.h>\n#include <vector>\nusing namespace tfop;\n"
COPY = 'TFOP(Op).Input("x: float[n]").Output("y: float[n]")'
GENERIC = 'TFOP(Op).Input("x: T[n]").Output("y: T[n]").Attr("T: {float, half}")'
UPDATE = 'TFOP(Op).Variable("v: float[]")'
OPTIONAL = 'TFOP(Op).OptionalInput("b: float[...]")'
REUSE = '.MayReuse("v", "y")'
GRADIENT = '.Gradient("OpGrad"); TFOP(OpGrad).Input("dy: float[n]").Output("dx: float[n]")'
FITS = "Cpu&, In<float>, Out<float>"


def with_kernel(op, parameters, then=""):
    return f"{op}; TFOP_KERNEL(Op, []({parameters}) {{}}){then};"


# The library reports all of these at once.
AT_LOAD = {
    with_kernel(COPY, "Cpu&, In<float>"): (
        "it lacks the parameter tfop::Out<float> y. It should take (the device, "
        "tfop::In<float> x, tfop::Out<float> y)."
    ),
    with_kernel(COPY, f"{FITS}, int"): "it has no use for its parameter 4.",
    with_kernel(COPY, "Cpu&, Out<float>, In<float>"): "parameter 2 should be tfop::In<float> x.",
    with_kernel(COPY, "Cpu&, In<float>, Out<double>"): "parameter 3 should be tfop::Out<float> y.",
    with_kernel(f'{COPY}.Attr("k: list(int)")', f"{FITS}, int"): "be std::vector<int64_t> k.",
    with_kernel(GENERIC, "Cpu&, In<double>, Out<double>"): "does not allow double. Add that dtype",
    with_kernel(GENERIC, "Cpu&, In<float>, Out<Half>"): "an earlier parameter has made T float.",
    with_kernel(with_kernel(COPY, FITS), FITS): "has the same device and dtypes. Remove one",
    with_kernel(COPY, FITS, '.MayReuse("y", "x")'): "MayReuse names y, which is not a single input",
    with_kernel('TFOP(Op).Input("x: float[n]").Output("y: float[m]")', FITS): (
        "the output y cannot be allocated, because no input or attr gives m."
    ),
    'TFOP(Op).Input("x: float[n + 1]");': "For a size that has to be computed, give Output a shape",
    'TFOP(Op).Input("x: float[n, ...]");': '"..." can only be the first item of a shape.',
    'TFOP(Op).Input("x: T[n]");': '"T" is neither a dtype nor a type attr of the op.',
    'TFOP(Op).Input("x: N * float");': 'Add .Attr("N: int").',
    'TFOP(Op).Input("x: resource");': "need a classic op",
    'TFOP(Op).Attr("k: integer");': 'there is no kind of attr "integer".',
    'TFOP(Op).Output("y: float", [](Shape x) { return x; });': "the shape function of y does not",
    'TFOP(Op).Attr("T: {flaot, double}");': '"flaot" is not a dtype.',
    'TFOP(Op).Attr("a: int").Attr("b: int").Output("y: float", [](int b) { return Shape{b}; });': (
        "it lacks the parameter int64_t b."
    ),
    f"{COPY}.Batched();": 'the shape of its output y does not begin with "...".',
    'TFOP(Op).Input("x: float").Batched();': 'no input\'s shape begins with "...".',
    'TFOP(Op).Saved("y: float[]");': "all its outputs are Saved.",
    'TFOP(Op).Attr("k: int = many");': '"many" is not an integer',
    'TFOP(Op).Attr("k: int >= 2 = 1");': "k is 1, but must be at least 2.",
    'TFOP(Op).Attr("k: int").Input("k: float");': "two inputs, outputs or attrs named k.",
    'TFOP(Op).Input("X: float");': "have no capital ones.",
    with_kernel(UPDATE, "Cpu&, In<float>"): "parameter 2 should be tfop::InOut<float> v.",
    with_kernel(UPDATE, "Cpu&, InOut<void>"): "the variable v needs a numeric type",
    with_kernel(f'{UPDATE}.Output("y: float[]")', "Cpu&, InOut<float>, Out<float>", REUSE): (
        "MayReuse names v, which is not a single input"
    ),
    f"{UPDATE}.Batched();": "all items would update one variable.",
    'TFOP(Op).Variable("v: N * float").Attr("N: int");': "cannot be a list.",
    'TFOP(Op).OptionalInput("x: N * float").Attr("N: int");': "cannot be a list.",
    with_kernel(OPTIONAL, "Cpu&, In<float>"): "should be std::optional<tfop::In<float>> b.",
    with_kernel(COPY, "Cpu&, std::optional<In<float>>, Out<float>"): "be tfop::In<float> x.",
    with_kernel(
        f'{OPTIONAL}.Output("y: float[...]")', "Cpu&, std::optional<In<float>>, Out<float>"
    ): ("no input or attr gives ..."),
    'TFOP(Op).OptionalInput("b: T").Attr("T: type = DT_FLOAT");': "nothing gives T.",
    'TFOP(Op).Variable("v: T").OptionalInput("b: T").Attr("T: type");': "nothing gives T.",
    "TFOP(Op); TFOP(Op);": "it is defined twice.",
}


def failure(project, source):
    project.write("op.cc", START + source)
    project.declare(stable_abi=True, extra_compile_args=["-O0"])
    return project.failure()


def test_mistakes_in_definitions_and_kernels(project):
    cases = {f"Op{number}": case for number, case in enumerate(AT_LOAD.items())}
    source = "\n".join(code.replace("(Op", f"({op}") for op, (code, _) in cases.items())
    message = failure(project, source)
    for op, (_, words) in cases.items():
        assert words in re.search(rf"(?:The op|does not fit the op) {op}\b.*", message)[0]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (
            f'{COPY}.Gradient("Absent");',
            "Op names Absent as its gradient, but the extension has no",
        ),
        (
            f'{COPY}.Gradient("OpGrad");'
            'TFOP(OpGrad).Input("x: float[n]").Input("dy: float[n, 1]").Output("dx: float[n]");',
            'its "dy: float[n, 1]" does not fit "y: float[n]".',
        ),
        (f'{COPY}.Variable("v: float[]"){GRADIENT}.Input("v: float[]");', "which is a variable"),
        (
            f'{COPY}.OptionalInput("k: int32[]"){GRADIENT}.Input("k: int32[]");',
            "only one of the two has k as an OptionalInput",
        ),
        (f"{COPY}; TFOP_KERNEL(Opp, []({FITS}) {{}});", "but no source has TFOP(Opp)."),
        (r'TFOP(Op).Doc("caf\xe9");', "Save the file with TFOP(Op) as UTF-8."),
        ('TFOP(Op).Input("name: float");', "invalid Python for the op Op, because of the name"),
        ('TFOP(Op).Input("in: float").Attr("in_: int");', "because of the name 'in_'"),
        ("TFOP(Relu);", "registers the op Relu, which TensorFlow has already"),
        ('TFOP(Collections); TFOP(Op).Output("a: float[]").Output("b: float[]");', "namedtuple"),
        (f"TFOP_KERNEL(Op, []({FITS}) {{}});", "but no source has TFOP(Op)."),
    ],
    ids=[
        "no gradient",
        "its inputs",
        "a variable",
        "optional in one",
        "no op",
        "Latin-1",
        "a name",
        "a name twice",
        "TensorFlow's op",
        "an import's name",
        "only a kernel",
    ],
)
def test_mistakes_that_the_load_check_finds(project, source, words):
    assert words in failure(project, source)


def test_a_kernel_on_the_header_for_a_classic_op(project):
    project.write("op.cc", quick_op(before=f"{START}TFOP_KERNEL(Answer, [](Cpu&) {{}});"))
    project.declare(extra_compile_args=["-O0"])
    assert "It has REGISTER_OP, so its kernels need REGISTER_KERNEL_BUILDER" in project.failure()


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (
            "TFOP_KERNEL(Op, [](Cpu&) {\n#pragma omp simd\nfor (int i = 0; i < 9; ++i) {} });",
            "Move that code to a function",
        ),
        ("template <class T> void K(Cpu&) {} TFOP_KERNEL(Op, K);", "as in Kernel<float>"),
        ("void K(Cpu&) {} TFOP_KERNELS(Op, K, float);", "For a plain function, use TFOP_KERNEL."),
        (
            "template <class A, class B> void K(Cpu&) {} TFOP_KERNELS(Op, K, float, int);",
            "or else a tfop::Types<...> for each.",
        ),
    ],
)
def test_what_no_static_assert_can_catch_has_a_remedy(project, source, words):
    assert words in failure(project, source)


def kernel(parameters, body=""):
    return f"void Kernel({parameters}) {{ {body}; }} TFOP_KERNEL(Op, Kernel);"


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (kernel("In<float>"), "first parameter must be tfop::Cpu& or tfop::Gpu&."),
        (kernel(""), "A kernel must be a function whose first parameter"),
        (kernel("Gpu&"), "Put it in a .cu file"),
        (kernel("Cpu&, float*"), "a kernel takes tfop::In<T> for each input"),
        (kernel("Cpu&, Out<float>&"), "by value or by const reference."),
        (kernel("Cpu&, In<long double>"), "A tensor's elements must be"),
        (kernel("Cpu& cpu", "cpu.ParallelFor(1, 1, [](int) {})"), "(int64_t begin, int64_t end)"),
        (
            kernel("Cpu& cpu", "cpu.ForEach(1, [k = 0](int) mutable {})"),
            "cannot be a mutable lambda.",
        ),
        (kernel("Cpu& cpu", "cpu.Temp<void>({})"), "For bytes, use uint8_t."),
        (kernel("Cpu& c, In<int> x", "c.State<const int*>(x.data())"), "compare them with ==."),
        (kernel("Cpu& c, In<int> x", "c.State<In<int>>(x)"), "compare them with ==."),
        (kernel("Cpu& c, std::string s", "c.State<std::string>(s.data(), 2)"), "of its own."),
        (
            kernel("Cpu& c", "std::pair<int*, int> p; c.State<decltype(p)>(p)"),
            "compare them with ==.",
        ),
        (kernel("Cpu&", "Require(true)"), "Give tfop::Require a message"),
        (kernel("Cpu&", "Require(true, std::vector<int>())"), "A message's parts must be"),
        (kernel("Cpu&", "Vectorize(&Kernel)"), "Give tfop::Vectorize a lambda."),
        (kernel("Cpu& c", "c.ParallelFor(1, 1, Vectorize([](int) {}))"), "(int64_t begin, int64_t"),
        (kernel("Cpu&, Shape x", "x.dim(0) * 1.5f"), "A size is an integer."),
        ("TFOP_KERNEL(Op, [](Cpu&) { return true; });", "A kernel must return void."),
        ("TFOP_KERNEL(Op, [](auto&) {});", "with no captures and no auto."),
        ('TFOP(Op).Output("y: float", [] { return 1; });', "must return a tfop::Shape"),
        (
            "template <class A, class B> void K(Cpu&) {} TFOP_KERNELS(Op, K, Types<float>, int);",
            "or a tfop::Types<...> for each template parameter.",
        ),
    ],
)
def test_a_compile_error_is_one_sentence(project, source, words):
    command = ("g++", "-std=c++17", "-fsyntax-only", "-DTFOP_SEPARATE_RUNTIME")
    log = run(*command, f"-I{PUBLIC_HEADERS}", project.write("op.cc", START + source), fails=True)
    (error,) = re.findall(r"error: (.*)", log)
    assert error.startswith("static assertion failed")
    assert words in error
    assert log.count("required from") < 8
    assert "in your own source" in op_header_remedy(log)
