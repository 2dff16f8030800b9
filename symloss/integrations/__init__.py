"""Adapters from `symloss.training` to other libraries. Each library is imported only when used."""

import sys

from symloss.integrations import first_release

# Pickles of the first release name these modules, which no longer exist.
sys.modules[f"{__name__}.criterion"] = sys.modules[f"{__name__}.boosting"] = first_release
