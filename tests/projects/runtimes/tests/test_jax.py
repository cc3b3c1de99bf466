import inspect
import pickle
import subprocess
import sys

import dual
import jax
import jax.numpy as jnp
import numpy as np
import ops
import pytest
from cases import CASES, GAIN, ROW, X, check, rms_norm
from jax.sharding import AxisType

x, gain = jnp.asarray(X), jnp.asarray(GAIN)


def close(got, expected):
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, 1e-4, 1e-5), got, expected)


def gradient(function):
    return jax.grad(lambda x, gain: (function(x, gain) ** 3).sum(), (0, 1))


@pytest.mark.parametrize("transform", [lambda function: function, jax.jit])
@pytest.mark.parametrize("name", CASES)
def test_values(name, transform):
    check(name, jnp.asarray, jax.Array, transform)


def test_there_is_no_tensorflow_and_the_function_is_as_with_it():
    assert "tensorflow" not in sys.modules
    parameters = "(x, sign, gain=None, offsets=None, extra=0.0, name=None)"
    assert str(inspect.signature(dual.affine)) == parameters
    assert "RmsNorm" in ops.xla_ops
    assert ops.Swish(x=x)._fields == ("gate", "y")
    with pytest.raises(TypeError, match=r"RmsNorm got no tensor of JAX or PyTorch.* install Tens"):
        ops.rms_norm(X, GAIN)


def test_the_import_leaves_jax_alone():
    code = "import ops, sys; assert not {'jax', 'torch', 'keras', 'numpy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_other_values_take_the_dtype_that_the_op_expects():
    close(ops.rms_norm(x, [1, 2, 3]), rms_norm(X, GAIN))
    close(ops.rms_norm(X.astype("float64"), gain), rms_norm(X, GAIN))
    with pytest.raises(TypeError, match="Sums: b has the dtype int32, which cannot hold"):
        ops.sums(jnp.int32(1), 2**40, N=1)
    with pytest.raises(TypeError, match="gain has the dtype float32, which cannot hold"):
        ops.rms_norm(x, [1j, 2, 3])


def test_a_number_is_converted_under_jit_too():
    with jax.enable_x64(True):
        assert jax.jit(lambda n: ops.rms_norm(x, jnp.full(3, n)))(2.0).dtype == "float32"
        assert jax.grad(ops.parabola)(2.0) == 12


def test_a_result_can_be_pickled():
    result = ops.Swish(x=x)
    close(pickle.loads(pickle.dumps(result)), result)


def test_attrs_that_only_tensorflow_has_types_for():
    result = ops.dropped(x[0, 0, 0], [True, False], [None, 2, 3], np.int64([2**40]))
    assert result.tolist() == [2, 3, 2**40]


def test_inputs_of_64_bits_need_no_setting():
    drawn = jax.jit(lambda seed: dual.draw(seed, 4).uniform)(jnp.array([1, 2]))
    with jax.enable_x64(True):
        np.testing.assert_array_equal(drawn, dual.draw(jnp.array([1, 2]), 4).uniform)


def test_gradients():
    close(gradient(ops.rms_norm)(x, gain), gradient(rms_norm)(x, gain))
    close(jax.jit(gradient(jax.checkpoint(ops.rms_norm)))(x, gain), gradient(rms_norm)(x, gain))
    close(jax.jacrev(ops.swish)(gain), jax.jacrev(jax.nn.swish)(gain))
    close(
        gradient(lambda x, gain: dual.affine(x, 2, gain))(x, gain),
        gradient(lambda x, g: 2 * x * g)(x, gain),
    )
    close(jax.grad(lambda x: dual.affine(x, 2).sum())(x), 2 + 0 * x)
    close(jax.grad(jax.grad(ops.parabola))(jnp.float32(5)), 6)


def test_the_gradient_of_a_list_beside_integers():
    def loss(xs):
        picked = ops.pick(xs, 1)
        return (picked.scaled * picked.count).sum()

    close(jax.grad(loss)([gain, gain]), [0 * gain, 4 + 0 * gain])


def test_a_complex_gradient_follows_jax():
    z = gain * (1 + 3j)
    close(jax.vjp(ops.rotate, z)[1](z), jax.vjp(lambda z: z * (1 + 2j), z)[1](z))


def test_a_missing_gradient_is_an_error():
    with pytest.raises(LookupError, match="Center has no gradient"):
        jax.grad(lambda x: ops.center(x).sum())(x)
    with pytest.raises(LookupError, match="SwishGrad has no gradient"):
        jax.grad(jax.grad(ops.swish))(jnp.float32(1))


def test_vmap_makes_one_call_only_of_a_batched_op():
    assert (jax.vmap(jax.vmap(ops.items))(x) == 8).all()
    close(jax.vmap(ops.center)(x), X - X.mean((1, 2), keepdims=True))
    close(
        jax.vmap(ops.running_sum, (1, None))(x, x[:, 0]), (X * X[:, :1]).cumsum(-1).swapaxes(0, 1)
    )


@pytest.mark.parametrize("axes", [(0, None), (None, 0), (0, 0)])
def test_vmap_with_grad_in_both_orders(axes):
    given = x, gain if axes[1] is None else x[:, 0]
    for outer in (lambda f: jax.vmap(gradient(f), axes), lambda f: gradient(jax.vmap(f, axes))):
        close(outer(ops.rms_norm)(*given), outer(rms_norm)(*given))


def sharded(array, kind, *spec):
    mesh = jax.make_mesh((2, 2), ("data", "model"), axis_types=(kind, kind))
    return jax.device_put(array, jax.NamedSharding(mesh, jax.P(*spec)))


@pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit])
class TestSharding:
    def test_a_batched_op_is_not_gathered(self, kind):
        parts = sharded(x, kind, "data", "model")
        assert (ops.items(parts) == 2).all()
        assert "all-gather" not in jax.jit(ops.rms_norm).lower(parts, gain).compile().as_text()
        result = ops.rms_norm(parts, gain)
        assert result.sharding.is_equivalent_to(parts.sharding, 3)
        close(result, rms_norm(X, GAIN))

    def test_other_axes_and_other_ops_are_gathered(self, kind):
        close(ops.center(sharded(x, kind, "data")), X - X.mean())
        close(ops.running_sum(sharded(x.T, kind, None, "model", "data"), x.T), (X.T**2).cumsum(-1))

    def test_gradients(self, kind):
        parts = sharded(x, kind, "data")
        with jax.set_mesh(parts.sharding.mesh):
            got = jax.jit(gradient(ops.rms_norm))(parts, sharded(gain, kind))
        close(got, gradient(rms_norm)(x, gain))

    def test_vmap(self, kind):
        parts = sharded(x, kind, "data", "model")
        assert (jax.vmap(ops.items)(parts) == 2).all()
        close(jax.vmap(ops.center)(parts), X - X.mean((1, 2), keepdims=True))

    @pytest.mark.parametrize("manual", [{"data"}, {"data", "model"}])
    def test_shard_map(self, kind, manual):
        parts = sharded(x, kind, "data")
        specs = {"in_specs": (jax.P("data"), jax.P()), "out_specs": jax.P("data")}
        specs["axis_names"] = manual
        with jax.set_mesh(parts.sharding.mesh):
            got = jax.jit(gradient(jax.shard_map(ops.rms_norm, **specs)))(
                parts, sharded(gain, kind)
            )
        close(got, gradient(rms_norm)(x, gain))


@pytest.mark.parametrize("batch", ["4", "batch"])
@pytest.mark.parametrize("imports", ["ops, jax", "jax, ops"])
def test_an_export_runs_in_another_process(batch, imports):
    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape(f"{batch}, 2, 3"), "float32")
    exported = jax.export.export(jax.jit(lambda x: ops.rms_norm(x, gain, 0)))(spec)
    code = f"""import sys, {imports}
loaded = jax.export.deserialize(bytearray(sys.stdin.buffer.read()))
assert loaded.call(jax.numpy.full((4, 2, 3), 2.0))[3, 1].tolist() == [1, 2, 3]"""
    subprocess.run([sys.executable, "-c", code], input=exported.serialize(1), check=True)


def test_a_shape_function_with_symbolic_sizes():
    a, b = (jax.ShapeDtypeStruct([n], "float32") for n in jax.export.symbolic_shape("m, n"))
    joined = jax.export.export(jax.jit(ops.join))(a, b)
    close(joined.call(gain, x.ravel()), np.concatenate([GAIN, X.ravel()]))
    with pytest.raises(ValueError, match=r"Strided: JAX has symbolic sizes here, .* not linear"):
        jax.export.export(jax.jit(lambda x: ops.strided(x, 2)))(a)


def test_errors():
    with pytest.raises(ValueError, match=r"RmsNorm: .*gain"):
        ops.rms_norm(x, jnp.asarray(ROW))
    with pytest.raises(ValueError, match="gain has the dtype int32, but should have float"):
        ops.rms_norm(x, gain.astype("int32"))
    with pytest.raises(TypeError, match="the attr epsilon takes a constant of the kind float"):
        jax.jit(ops.rms_norm)(x, gain, 1.0)
    with pytest.raises(Exception, match="Echo: x is negative"):
        ops.echo(jnp.float32(-1)).block_until_ready()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ops.positives(gain), "Positives, because the size of its output values depends"),
        (lambda: ops.count(gain[0]), "Count, because it is stateful"),
        (lambda: dual.increment(gain), "Increment, because it updates a variable"),
        (lambda: ops.shout(["a"], gain > 0), "Shout, because text holds strings"),
    ],
)
def test_what_it_cannot_run(call, message):
    with pytest.raises(NotImplementedError, match=f"JAX cannot run {message}"):
        call()
