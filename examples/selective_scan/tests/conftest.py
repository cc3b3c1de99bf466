import os

# check_op starts other processes, which need memory on the GPU too.
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
