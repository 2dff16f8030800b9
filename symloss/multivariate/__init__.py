"""Losses of several variables, of vectors and of matrices.

A formula becomes one scalar term with indices in it, which stands for every size at once.
`rules` prove facts of that term, asking the one-variable prover about each scalar function in it.
`samples` refute, at one size and one point or along one line. `properties` put the two together.
"""
