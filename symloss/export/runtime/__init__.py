"""Support code for generated modules.

What a module uses is copied into it, so nothing here may import symloss beyond this package.

| Module                        | Job                                                             |
|-------------------------------|-----------------------------------------------------------------|
| on_numpy, on_torch, on_jax    | The same few names in each library, such as `xp`                |
| common, axes, reductions      | Arguments, weights, sums and means, for any loss                |
| entrywise, numpy_calls        | From the arguments of an entrywise loss to its results          |
| kernels, TARGET_kernels       | Running a program's kernels, as `_partials`                     |
| torch_autograd                | Their derivatives in PyTorch                                    |
| lanes, elementary, loops      | Compiling a kernel with Numba                                   |
| blocks, threads               | Walking over arrays                                             |
| native_tensors                | Compiled loops over PyTorch's tensors                           |

A shared module imports a library's names from NumPy's module. In generated code they are those of
its own library.
"""
