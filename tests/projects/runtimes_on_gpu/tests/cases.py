import numpy as np
import ops
import without_cuda

X = np.float32([1, 2, 3])
CASES = {
    "both devices": (lambda x: ops.affine(x, gain=x, sign=2), 2 * X * X),
    "temporaries": (lambda x: ops.add_in_steps(x, 3), X + 3),
    "an input on the host": (lambda x: ops.add_term(x, 5), X + 5),
    "an output on the host": (ops.download, X),
    "a late copy": (ops.upload_later, X),
    "only a CPU kernel": (ops.add_on_cpu, X + 1),
    "a build without CUDA": (without_cuda.cube, X**3),
}
