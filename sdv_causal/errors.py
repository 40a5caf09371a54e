"""The errors that a caller may want to tell apart."""


class AdjustmentError(ValueError):
    """Adjusting for these covariates would not give the treatment's effect."""


class ArchiveError(ValueError):
    """A synthesizer cannot be exported, or a file cannot be loaded."""


class CausalGraphError(ValueError):
    """A causal graph cannot be read, or does not fit its table."""


class OverlapError(ValueError):
    """Too much of the population has no counterpart in another arm."""


class TooFewSubjectsError(ValueError):
    """Little would be left once the values that few subjects hold are withheld."""


class TrainingDivergedError(RuntimeError):
    """A loss stopped being finite."""


class UnsupportedQueryError(ValueError):
    """The causal graph, the data or the constraints do not support an answer."""
