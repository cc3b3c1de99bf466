import os

os.environ["JAX_NUM_CPU_DEVICES"] = "4"
