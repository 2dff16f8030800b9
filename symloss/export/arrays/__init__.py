"""Code for a loss of vectors, matrices and labels.

`forms` prepares the loss. `plan` rewrites its indexed term into one that is safe in floats, by the
rules of `angles`, `softmax`, `logarithms`, `kernels`, `ties` and `norms`, and differentiates that.
`writer` turns terms into `operations` on arrays, `measuring` holds them against ball arithmetic,
and `module` prints the most accurate plan, with the support code in `runtime`.
"""
