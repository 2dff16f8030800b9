"""Code for a loss of vectors, matrices and labels.

| Step                                  | Modules                                                 |
|---------------------------------------|---------------------------------------------------------|
| Prepare the loss                      | forms                                                   |
| Rewrite its indexed term for floats   | angles, mixtures, softmax, limits, kernels, ties, norms |
| Differentiate that                    | plan                                                    |
| Turn terms into operations on arrays  | writer, entries, reducing, peaks, guards, operations    |
| Hold the code against ball arithmetic | measuring, samples, reference                           |
| Print it, with its support code       | module, runtime                                         |
"""
