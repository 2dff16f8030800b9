"""Signs, zeros and limits of smooth terms. Nothing here knows about losses.

One algorithm serves numbers and free parameters alike. Every step asks a `Region` for the signs of
constants; where a sign is not the same throughout, the region splits and the step runs again.
"""
