"""How work is run: compiling kernels, vectors, threads, devices and clusters."""
