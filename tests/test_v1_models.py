"""Models of 2018 under python -m tf_build_ext.v1, with the extra `v1` installed."""

import pytest

import environments
from support.old_projects import repository
from support.shell import run

pytestmark = pytest.mark.compiler

CUBE = """
    #include "tensorflow/core/framework/op.h"
    #include "tensorflow/core/framework/op_kernel.h"
    using namespace tensorflow;

    REGISTER_OP("Cube").Input("x: float").Output("y: float");

    struct CubeOp : OpKernel {
      using OpKernel::OpKernel;
      void Compute(OpKernelContext* context) override {
        const Tensor& x = context->input(0);
        Tensor* y = nullptr;
        OP_REQUIRES_OK(context, context->allocate_output(0, x.shape(), &y));
        y->flat<float>() = x.flat<float>().cube();
      }
    };
    REGISTER_KERNEL_BUILDER(Name("Cube").Device(DEVICE_CPU), CubeOp);
"""
WRAPPER = """
    import os
    import tensorflow as tf
    from tensorflow.python.framework import common_shapes, ops

    cube = tf.load_op_library(os.path.join(os.path.dirname(__file__), "cube.so")).cube
    ops.RegisterShape("Cube")(common_shapes.unchanged_shape)

    @ops.RegisterGradient("Cube")
    def _gradient(op, grad):
        return 3 * op.inputs[0] ** 2 * grad
"""
MODEL = """
    import tensorflow as tf
    import tensorflow.contrib.slim as slim
    from wrapper import cube

    def model(images, training):
        xavier, decay = tf.contrib.layers.xavier_initializer(), slim.l2_regularizer(1e-5)
        with slim.arg_scope([slim.conv2d], weights_initializer=xavier, weights_regularizer=decay,
                            normalizer_fn=slim.batch_norm,
                            normalizer_params={"is_training": training, "decay": 0.8}):
            net = slim.conv2d(images, 17 / 2, [3, 3], scope="conv")
        net = slim.dropout(slim.max_pool2d(net, [2, 2]), 0.95, is_training=training)
        return tf.layers.dense(slim.flatten(cube(tf.tanh(net))), 2, name="logits")
"""
TRAIN = """
    import numpy as np
    import tensorflow as tf
    from net.model import model, slim

    tf.set_random_seed(1)
    data = np.random.RandomState(0).randn(64, 4, 4, 1)
    classes = (data.mean(axis=(1, 2, 3)) > 0).astype(np.int)
    images, training = tf.placeholder(tf.float32, [None, 4, 4, 1]), tf.placeholder(tf.bool, [])
    logits = model(images, training)
    loss = tf.losses.sparse_softmax_cross_entropy(classes, logits)
    step = slim.learning.create_train_op(tf.losses.get_total_loss(), tf.train.AdamOptimizer(0.03))
    weights, = slim.get_trainable_variables("conv/weights")
    assert weights.get_shape().as_list() == [3, 3, 1, 8]
    saver = tf.train.Saver()
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        feed = {images: data, training: False}
        first, slope = session.run([loss, tf.gradients(loss, weights)[0]], feed)
        for _ in xrange(80):
            session.run(step, {images: data, training: True})
        last = session.run(loss, feed)
        path = saver.save(session, "./model", tf.contrib.framework.get_global_step())
    with tf.Session() as session:
        saver.restore(session, path)
        print path, abs(slope).max() > 0, last < first / 5, session.run(loss, feed) == last
"""
NAMES = """
    import numpy as np
    import pytest
    import tensorflow as tf

    def value(tensor):
        with tf.Session() as session:
            session.run(tf.global_variables_initializer())
            return session.run(tensor)

    @pytest.fixture(autouse=True)
    def graph():
        with tf.Graph().as_default():
            yield

    def test_import_forms():
        import tf_slim
        import tensorflow.contrib.layers
        import tensorflow.contrib.slim.nets as nets
        from tensorflow import contrib
        from tensorflow.contrib import layers, losses, metrics, slim
        from tensorflow.contrib.framework.python.ops import add_arg_scope, arg_scope, variables
        from tensorflow.contrib.layers.python import layers as package
        from tensorflow.contrib.layers.python.layers import initializers, utils, layers as inner
        from tensorflow.contrib.slim.python.slim.nets import resnet_v1
        from tensorflow.contrib.slim.python.slim.data.dataset import Dataset
        exec("from tensorflow.contrib.layers import *; fully_connected", globals())
        assert layers.conv2d is inner.conv2d is tensorflow.contrib.layers.conv2d is tf_slim.conv2d
        assert package.l2_regularizer is slim.layers.l2_regularizer is tf_slim.l2_regularizer
        assert arg_scope is contrib.framework.arg_scope is tf_slim.arg_scope
        assert variables.model_variable is tf_slim.model_variable
        assert nets.resnet_v1.resnet_v1_50 is resnet_v1.resnet_v1_50
        assert contrib.framework.local_variable(1) in tf.local_variables()
        assert utils.two_element_tuple(2) == (2, 2)
        assert contrib.framework.nest.flatten([[1], 2]) == [1, 2]
        assert value(metrics.accuracy(tf.constant([1, 2]), tf.constant([1, 3]))) == 0.5
        assert value(losses.absolute_difference(tf.ones(2), tf.zeros(2))) == 1
        assert contrib.training.create_train_op is tf_slim.training.create_train_op

    def test_what_is_gone():
        assert hasattr(tf, "layers") and not hasattr(tf.contrib, "cudnn_rnn")
        with pytest.raises(ImportError, match="layers.real_valued_column is gone"):
            from tensorflow.contrib.layers import real_valued_column

    def test_layers_and_cells():
        x = tf.reshape(tf.range(24.0), [2, 3, 4])
        assert np.allclose(value(tf.contrib.layers.layer_norm(x)).mean(), 0, atol=1e-5)
        normal = tf.layers.batch_normalization(x, training=True)
        assert np.allclose(value(normal).std(axis=(0, 1)), 1, atol=1e-3)
        assert len(tf.get_collection(tf.GraphKeys.UPDATE_OPS)) == 2
        cell = tf.contrib.rnn.MultiRNNCell([tf.contrib.rnn.LSTMCell(5), tf.nn.rnn_cell.GRUCell(6)])
        assert value(tf.nn.dynamic_rnn(cell, x, dtype=tf.float32)[0]).shape == (2, 3, 6)

    def test_division():
        x = tf.constant([7, 9])
        assert value(tf.stack([x / 2, 20 / x])).tolist() == [[3, 4], [2, 2]]
        assert x.shape[0] / 2 == 1L
        assert value(tf.constant(7.0) / 2) == 3.5

    def test_keras():
        import keras
        import keras.backend as K
        import tensorflow.keras.layers
        from keras.backend.tensorflow_backend import set_session
        from keras.engine import InputSpec, Model
        from keras.engine.topology import Layer
        from keras.layers.convolutional import Conv2D
        from keras.layers.core import Dense
        from keras.layers.merge import concatenate
        from keras.layers.normalization import BatchNormalization
        from keras.utils import conv_utils, np_utils
        from keras.utils.generic_utils import get_custom_objects
        from tensorflow.contrib.keras.api.keras import layers
        from tensorflow.python import keras as private
        from tensorflow.python.keras.layers import Dense as Private
        assert Dense is Private is private.layers.Dense is layers.Dense is tf.keras.layers.Dense
        assert BatchNormalization is keras.layers.BatchNormalization
        from keras.applications.imagenet_utils import _obtain_input_shape
        exec("from keras.layers import *; from keras.engine import *; K.sum, tf.Session", globals())
        assert keras.__version__.startswith("2.") and K.backend() == "tensorflow"

        class Scale(Layer):
            def call(self, x):
                return x * (7 / 2)

        x = keras.Input([1])
        assert Model(x, Scale()(x)).predict(np.ones([1, 1])) == 3
        model = keras.models.Sequential([Dense(1, input_dim=1)])
        model.compile(keras.optimizers.SGD(lr=0.25), "mse")
        model.fit(np.ones([4, 1]), np.full([4, 1], 5), epochs=2, verbose=0)
        assert np.allclose(model.predict(np.ones([1, 1])), 5)
"""


def v1(version, old, *arguments):
    python = environments.program(environments.v1(version))
    return run(python, "-m", "tf_build_ext.v1", *arguments, cwd=old.root)


def legacy(version):
    return pytest.param(version, marks=pytest.mark.suite(name="legacy"))


@pytest.mark.parametrize("version", ["2.22", legacy("2.15"), legacy("2.19")])
def test_training_with_slim_and_a_custom_op(tmp_path, version):
    table = 'sources = ["cube.cc"]\noutput = "net/cube.so"\ncompat = true'
    files = {"net/__init__.py": "", "net/wrapper.py": WRAPPER, "net/model.py": MODEL}
    files |= {"cube.cc": CUBE, "pyproject.toml": f"[[tool.tf-build-ext.extensions]]\n{table}"}
    files["setup.py"] = "import setuptools; setuptools.setup(packages=['net', 'data'])"
    old = repository(tmp_path, {**files, "train.py": TRAIN, "data/__init__.py": ""})
    python = environments.program(environments.v1(version))
    assert run(python, "-m", "tf_build_ext", "build", cwd=old.root).startswith("tf-build-ext: ")
    assert v1(version, old, "train.py").endswith("./model-80 True True True\n")


@pytest.mark.parametrize("version", ["2.22", legacy("2.15"), legacy("2.19")])
def test_old_names(tmp_path, version):
    old = repository(tmp_path, {"test_names.py": NAMES})
    assert " 5 passed" in v1(version, old, "-m", "pytest", "--tb=short", "--disable-warnings")
