import concurrent.futures
import subprocess
import sys

import dual
import ops
import pytest
import torch
from cases import CASES, GAIN, ROW, X, check, rms_norm
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close

x, gain, row = map(torch.tensor, (X, GAIN, ROW))


def leaves(*tensors):
    return [tensor.clone().requires_grad_() for tensor in tensors]


def gradient(function, *inputs):
    inputs = leaves(*inputs)
    return torch.autograd.grad((function(*inputs) ** 3).sum(), inputs)


def compiled(function, backend="aot_eager", **options):
    torch.compiler.reset()
    return torch.compile(function, fullgraph=True, backend=backend, **options)


@pytest.mark.parametrize("transform", [lambda function: function, compiled])
@pytest.mark.parametrize("name", CASES)
def test_values(name, transform):
    check(name, torch.tensor, torch.Tensor, transform)


def test_views():
    assert_close(ops.center(x.permute(2, 0, 1)), x.permute(2, 0, 1) - x.mean())
    assert_close(ops.rms_norm(x[1::2], gain[1:2].expand(3)), rms_norm(x[1::2], 2))
    assert_close(ops.rotate((gain * 1j).conj()), gain * -1j * (1 + 2j))
    assert_close(ops.cube((gain * 1j).conj().imag), -(gain**3))


def test_other_values_and_dtypes():
    assert_close(ops.rms_norm(x, [1, 2, 3]), rms_norm(x, gain))
    assert_close(ops.convert(gain, To=torch.bfloat16), gain.bfloat16())
    assert_close(ops.copy_all([gain, gain > 1, 2]), [gain, gain > 1, torch.tensor(2).int()])
    assert ops.rms_norm(x.to("meta"), gain.to("meta")).shape == x.shape


def test_gradients():
    assert torch.autograd.gradcheck(ops.rms_norm, leaves(x.double(), gain.double()))
    assert torch.autograd.gradcheck(lambda *xs: ops.pick(xs, 1)[::2], leaves(*x[0].double()))
    assert torch.autograd.gradcheck(
        lambda x, g: dual.affine(x, 2, g), leaves(x.double(), gain.double())
    )
    assert_close(gradient(lambda x: dual.affine(x, 2), x), gradient(lambda x: 2 * x, x))
    assert_close(gradient(ops.swish, x), gradient(torch.nn.functional.silu, x))
    assert not ops.Swish(x=leaves(x)[0]).gate.requires_grad
    z = gain * (1 + 3j)
    assert_close(
        *(gradient(lambda z, f=f: f(z).real, z) for f in (ops.rotate, lambda z: z * (1 + 2j)))
    )
    assert torch.autograd.functional.hessian(ops.parabola, gain[0]) == 6


@pytest.mark.parametrize(
    "transform",
    [
        lambda function: torch.vmap(function, (0, None)),
        lambda function: compiled(torch.vmap(function, (1, None), 1)),
        lambda function: make_fx(function)(x, gain),
        lambda function: torch.jit.trace(function, (x, gain)),
        torch.func.functionalize,
    ],
)
def test_a_transformation_keeps_the_gradient(transform):
    function = transform(lambda x, gain: ops.rms_norm(x, gain))
    assert_close(gradient(function, x, gain), gradient(rms_norm, x, gain))


def test_a_vectorized_jacobian_keeps_its_own_gradient():
    (leaf,) = leaves(gain)
    torch.autograd.functional.jacobian(ops.parabola, leaf, True, vectorize=True).sum().backward()
    assert leaf.grad.tolist() == [6, 6, 6]


def test_vmap_makes_one_call_only_of_a_batched_op():
    assert (torch.vmap(torch.vmap(ops.items))(x) == 8).all()
    assert_close(torch.vmap(ops.center)(x), x - x.mean((1, 2), keepdim=True))
    summed = torch.vmap(ops.running_sum, (1, None), 1)(x, x[:, 0])
    assert_close(summed, (x * x[:, :1]).cumsum(-1))
    with pytest.raises(ValueError, match="Center runs in a loop here"):
        torch.vmap(ops.center)(x[:0])


def test_torch_func():
    def grad(function):
        return torch.func.grad(lambda *inputs: (function(*inputs) ** 3).sum(), (0, 1))

    for outer in (lambda f: torch.vmap(grad(f)), lambda f: grad(torch.vmap(f))):
        assert_close(outer(ops.rms_norm)(x, x[:, 0]), outer(rms_norm)(x, x[:, 0]))
    assert_close(*(torch.func.jacrev(f)(gain) for f in (ops.swish, torch.nn.functional.silu)))
    assert torch.func.grad(torch.func.grad(ops.parabola))(gain[0]) == 6
    picked = torch.func.grad(lambda xs: ops.pick(xs, 1).scaled.sum())(list(x[0].double()))
    assert [dx.tolist() for dx in picked] == [[0, 0, 0], [2, 2, 2]]


def test_only_what_the_gradient_takes_is_saved():
    (leaf,) = leaves(x)
    ops.cube(leaf).mul_(2).sum().backward()
    assert_close(leaf.grad, 6 * x * x)


def test_a_missing_derivative_is_an_error():
    with pytest.raises(LookupError, match="Center has no gradient"):
        gradient(ops.center, x)
    with pytest.raises(LookupError, match="SwishGrad has no gradient"):
        torch.autograd.functional.hessian(ops.swish, gain[0])
    with pytest.raises(NotImplementedError, match="Cube has no forward-mode derivative"):
        torch.func.jvp(ops.cube, (x,), (x,))
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="no forward-mode"):
        ops.cube(forward_ad.make_dual(x, x))


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("RmsNorm", (*leaves(x, gain), '{"epsilon": 0.5}')),
        ("Swish", leaves(x.transpose(0, 1))),
        ("Pick", (leaves(*x[0].double()), torch.tensor(1).int())),
        ("Join", (row, gain)),
        ("Positives", (row,)),
    ],
)
def test_opcheck(name, arguments):
    results = torch.library.opcheck(getattr(torch.ops.ops, name).default, tuple(arguments))
    assert set(results.values()) == {"SUCCESS"}


def test_one_graph_serves_all_sizes():
    function = compiled(lambda x, gain: ops.rms_norm(x, gain) + 1, "inductor", dynamic=True)
    assert_close(gradient(function, x, gain), gradient(lambda *a: rms_norm(*a) + 1, x, gain))
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_close(
            function(*leaves(x.repeat(2, 1, 1), gain)), rms_norm(x, gain).repeat(2, 1, 1) + 1
        )


def test_a_shape_function_is_asked_again_for_other_sizes():
    function = compiled(lambda a, b: ops.join(a, b).flip(0), dynamic=True)
    for a in (row, x.flatten()):
        assert_close(function(a, gain), torch.cat([a, gain]).flip(0))


def test_sizes_that_depend_on_values():
    for function in (ops.positives, compiled(ops.positives)):
        values, places = function(row)
        assert_close((values, places), (row[row > 0], (row > 0).nonzero()))


@pytest.mark.parametrize("imports", ["ops, torch", "torch, ops"])
def test_in_a_new_process(tmp_path, imports):
    class Model(torch.nn.Module):
        def forward(self, x):
            return ops.rms_norm(x, gain, 0)

    sizes = [{0: torch.export.Dim("batch")}]
    for strict in (True, False):
        program = torch.export.export(Model(), (x,), dynamic_shapes=sizes, strict=strict)
        assert "ops.RmsNorm.default" in str(program.run_decompositions().graph)
    torch.export.save(program, tmp_path / "model.pt2")
    code = f"""import {imports}
x = torch.full((7, 2, 3), 2.0)
assert torch.compile(ops.cube, fullgraph=True, backend="eager")(x).max() == 8
assert torch.export.load({str(tmp_path / "model.pt2")!r}).module()(x)[6, 1].tolist() == [1, 2, 3]"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_threads_do_not_share_outputs():
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda n: ops.cube(torch.full((9999,), float(n % 9))).mean(), range(400))
    assert [round(float(result)) for result in results] == [(n % 9) ** 3 for n in range(400)]


def test_errors():
    with pytest.raises(ValueError, match=r"RmsNorm: .*gain"):
        ops.rms_norm(x, row)
    with pytest.raises(TypeError, match="RmsNorm: gain has the dtype float32, which cannot hold N"):
        ops.rms_norm(x, None)
    with pytest.raises(RuntimeError, match="allocate"):
        ops.repeat(row, 2**50)
    with pytest.raises(
        NotImplementedError, match="PyTorch cannot run Count, because it is stateful"
    ):
        ops.count(gain[0])
    with pytest.raises(NotImplementedError, match="Increment, because it updates a variable"):
        dual.increment(gain.int())


def test_tensors_of_two_frameworks():
    import jax.numpy as jnp

    with pytest.raises(TypeError, match="RmsNorm got tensors of JAX and PyTorch"):
        ops.rms_norm(x, jnp.asarray(GAIN))
    with pytest.raises(TypeError, match="CopyAll got tensors of JAX and PyTorch"):
        ops.copy_all([x, jnp.asarray(GAIN)])
