"""Small neural networks on Numba kernels, with their gradients."""
