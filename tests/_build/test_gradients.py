"""Whether a gradient op fits the op that names it."""

import re

import pytest

from tf_build_ext import BuildError
from tf_build_ext._build.gradients import plan_gradient

FORWARD = "x:float[n,d] g:float[d] i:int32 -> y:float[n,d] ; scale=float"


def describe(name, text, gradient):
    """An op is "inputs -> outputs ; attrs ; kernels". "!" marks a saved value."""
    inputs, outputs, attrs, kernels = [*re.split("->|;", text), "CPU"][:4]

    def arguments(specs):
        return [
            {
                "name": name,
                "spec": f"{name}: {dtype}{shape}",
                "saved": bool(saved),
                **dict.fromkeys(("is_list", "optional", "variable"), False),
                "type_attr": dtype if dtype.isupper() else None,
                "dtypes": ["float", "double", "int32"] if dtype.isupper() else [dtype],
                "shape": shape.split(",") if shape else None,
            }
            for saved, name, dtype, shape in re.findall(r"(!?)(\w+):(\w+)(\S*)", specs)
        ]

    return {
        "name": name,
        "gradient": gradient,
        "inputs": arguments(inputs),
        "outputs": arguments(outputs),
        "attrs": [
            {"name": attr, "kind": kind, "is_inferred": False}
            for attr, kind in re.findall(r"(\w+)=(\w+)", attrs)
        ],
        "kernels": [
            {"device": kernel[:3], "types": dict(re.findall(r"(\w)=(\w+)", kernel))}
            for kernel in kernels.split()
        ],
    }


def plan(backward, forward=FORWARD, second=None):
    ops = {"Op": describe("Op", forward, "OpGrad"), "OpGrad": describe("OpGrad", backward, second)}
    return plan_gradient("ops", ops["Op"], ops)


@pytest.mark.parametrize("form", ["d{}", "d_{}", "grad_{}", "{}_grad", "{}_gradient"])
def test_names_decide_and_not_the_order(form):
    dy, dg, dx = map(form.format, "ygx")
    found = plan(f"{dy}:float y:float g:float -> {dg}:float {dx}:float ; scale=float")
    assert (found["values"], found["attrs"]) == (["y", "g"], ["scale"])
    assert (found["upstream"], found["results"]) == ({dy: "y"}, {dg: "g", dx: "x"})


def test_one_name_that_is_left_over_is_the_one_gradient_that_is():
    found = plan("x:float dout:float -> backprops:float dg:float ;")
    assert (found["upstream"], found["results"]) == ({"dout": "y"}, {"backprops": "x", "dg": "g"})


def test_the_name_of_a_tensor_means_that_tensor():
    forward = "dy:float -> y:float ;"
    assert plan("dy:float grad:float -> ddy:float ;", forward)["upstream"] == {"grad": "y"}
    with pytest.raises(BuildError, match="as d_y, grad_y, y_grad or y_gradient"):
        plan("dy:float -> ddy:float ;", forward)


OUTPUTS = "dx:float dg:float"


@pytest.mark.parametrize(
    ("backward", "words"),
    [
        (f"dout:float input:float -> {OUTPUTS} ;", "left for its input dout or input to stand"),
        (f"dy:float input:float -> {OUTPUTS} ;", "x, g, i, y, for those tensors"),
        (f"dy:float grad_y:float -> {OUTPUTS} ;", "left for its input grad_y to stand for"),
        (f"dg:float -> {OUTPUTS} ;", "dy, d_y, grad_y, y_grad or y_gradient, once, for the"),
        (f"index:int32 -> {OUTPUTS} ;", "left for its input index to stand for"),
        (f"x:float -> {OUTPUTS} ;", "does not take the gradient of the output y"),
        ("dy:float -> dx:float ;", "does not return the gradient of the input g"),
        ("dy:float -> a:float b:float ;", "left for its output a or b to stand for"),
        (f"dy:float -> {OUTPUTS} di:float ;", "left for its output di to stand for"),
        (f"x:double dy:float -> {OUTPUTS} ;", '"x: double" does not fit "x: float[n,d]"'),
        ("dy:float -> dx:float[d] dg:float ;", '"dx: float[d]" does not fit'),
        (f"dy:float -> {OUTPUTS} ; scale=int", "no attr scale of the kind int"),
        (f"dy:float -> {OUTPUTS} ; eps=float", "no attr eps of the kind float"),
        (f"dy:float -> {OUTPUTS} ; ; GPU", "has no CPU kernel."),
    ],
)
def test_an_op_that_does_not_fit(backward, words):
    with pytest.raises(BuildError, match=re.escape(words)):
        plan(backward)


def test_an_output_that_is_only_for_the_gradient_has_to_be_saved():
    backward = "x:float dy:float rstd:float -> dx:float ;"
    with pytest.raises(BuildError, match=r"gradient of the output rstd(.|\n)* with \.Saved"):
        plan(backward, "x:float -> y:float rstd:float ;")
    assert plan(backward, "x:float -> y:float !rstd:float ;")["values"] == ["x", "rstd"]
    with pytest.raises(BuildError, match="a second derivative would lose a term"):
        plan(backward, "x:float -> y:float !rstd:float ;", second="OpGradGrad")


@pytest.mark.parametrize(
    ("backward", "words"),
    [
        ("dy:U -> dx:U ; ; CPU,U=float CPU,U=double", None),
        ("dy:U -> dx:U ; ; CPU", None),
        ("dy:U -> dx:U ; ; CPU,U=float", "no CPU kernel for T = double"),
        ("dy:U -> dx:U ; ; CPU,U=float GPU,U=double", "no CPU kernel for T = double"),
        ("dy:float -> dx:float ; ; CPU", "no CPU kernel for T = double"),
    ],
)
@pytest.mark.parametrize("kernels", ["CPU,T=float CPU,T=double CPU,T=int32 GPU,T=float", "CPU"])
def test_each_floating_dtype_needs_a_kernel(kernels, backward, words):
    forward = f"x:T -> y:T ; ; {kernels}"
    if words is None:
        assert plan(backward, forward)["results"] == {"dx": "x"}
    else:
        with pytest.raises(BuildError, match=words):
            plan(backward, forward)


def test_an_op_on_integers_has_no_gradient():
    with pytest.raises(BuildError, match="needs a floating or complex input and output"):
        plan("x:int32 -> ;", forward="x:int32 -> y:float ;")
