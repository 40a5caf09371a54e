"""The clock, the progress bars and the loss history of one fit."""

import math
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from tqdm.auto import tqdm

from sdv_causal.errors import TrainingDivergedError
from sdv_causal.scm.fit.settings import Settings

Item = TypeVar('Item')


class Monitor:
    def __init__(self, settings: Settings) -> None:
        self.history: list[list[Any]] = []
        self._verbose = settings.verbose
        self._deadline = time.monotonic() + (settings.max_training_time or math.inf)

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    @contextmanager
    def share_of_time(self, share: float) -> Iterator[None]:
        """Bring the deadline forward for a while, to leave time for a later stage."""
        deadline = self._deadline
        self._deadline = time.monotonic() + share * self.seconds_left
        yield
        self._deadline = deadline

    def track(self, items: Iterable[Item], stage: str, total: int | None = None) -> Iterable[Item]:
        return tqdm(items, desc=stage, total=total, disable=not self._verbose)

    def record(self, stage: str, generator: float, critic: float, held_out: float) -> None:
        """Add an epoch to the history."""
        self.history.append([len(self.history), generator, critic, held_out, stage])


def require_finite(loss: float) -> float:
    if not math.isfinite(loss):
        raise TrainingDivergedError(
            f'Training diverged: its loss is {loss}. Lower generator_lr and'
            ' discriminator_lr, or leave them at their defaults.'
        )
    return loss
