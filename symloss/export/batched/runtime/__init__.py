"""Support that is copied into generated modules. `batches` is for every library, as `xp`."""
