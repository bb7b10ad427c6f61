"""KernelGen's compiler: ports the loops of unmodified programs to GPUs at build time."""

__version__ = "0.1.0"
