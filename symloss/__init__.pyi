# The public interface. Type checkers read it, and `__init__.py` imports each name on first use.

from .analysis import Analysis as Analysis
from .analysis import analyze as analyze
from .batch.screening import screen as screen
from .equivalence import equivalent as equivalent
from .equivalence import lookalikes as lookalikes
from .errors import LossError as LossError
from .export import lambdify as lambdify
from .integrations.boosted_models import with_loss as with_loss
from .integrations.criterion import TrainingWarning as TrainingWarning
from .integrations.least_squares import least_squares_loss as least_squares_loss
from .integrations.libraries import objective as objective
from .integrations.linear_models import LinearClassifier as LinearClassifier
from .integrations.linear_models import LinearRegressor as LinearRegressor
from .integrations.robust_norm import robust_norm as robust_norm
from .model import Loss as Loss
from .multivariate.slices import slice_of as slice_of
from .proximal import proximal_operator as proximal_operator
from .reading import load_losses as load_losses
from .reading import loss as loss
from .report.comparison import compare as compare
from .report.plots import plot as plot
from .report.table import Table as Table
from .report.table import table as table
from .verdict import Verdict as Verdict
