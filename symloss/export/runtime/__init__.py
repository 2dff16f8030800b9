"""Support code for generated modules.

What a module uses is copied into it, so nothing here may import symloss beyond this package.
"""
