"""Stage 2: find TensorFlow, the host compiler and CUDA."""
