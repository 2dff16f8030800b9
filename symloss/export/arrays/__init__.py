"""Code for a loss of vectors, matrices and labels.

1. `forms` prepares the loss.
2. `plan` rewrites its indexed term into one that is safe in floats, and differentiates that. The
   rules are in `moments`, `angles`, `mixtures`, `softmax`, `limits`, `kernels`, `ties` and `norms`.
3. `writer` turns terms into `operations` on arrays, with `entries`, `reducing`, `peaks`, `guards`.
4. `measuring` holds the code against a `reference` in ball arithmetic, on some `samples`.
5. `module` prints the most accurate plan, with its support code from `runtime`.
"""
