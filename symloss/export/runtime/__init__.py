"""Support code for generated modules.

What a module uses is copied into it, so nothing here may import symloss beyond this package.

| Module                   | Job                                                             |
|--------------------------|-----------------------------------------------------------------|
| on_LIBRARY               | The same few names in each library: `xp`, `_converted` and so on |
| kernels, TARGET_kernels  | Running a program's kernels as `_partials`, which autodiff follows |
| reductions               | Weights, sums and means                                         |
| entrywise                | From the arguments of an entrywise loss to its results          |
| lanes, loops, elementary | Compiling a kernel, for the native target                       |

A shared module imports a library's names from NumPy's module. In generated code they are those of
its own library.
"""
