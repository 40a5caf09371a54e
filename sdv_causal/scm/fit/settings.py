"""What a caller may choose about training."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal, get_args

Training = Literal['hybrid', 'likelihood', 'adversarial']


@dataclass(frozen=True)
class Settings:
    """``None`` leaves a choice to the stage that needs it. The synthesizer documents each one."""

    training: Training = 'hybrid'
    epochs: int | None = None
    batch_size: int | None = None
    max_training_time: float | None = None
    verbose: bool = False
    enable_gpu: bool = True
    generator_dim: Sequence[int] | None = None
    generator_lr: float | None = None
    generator_decay: float | None = None
    discriminator_dim: Sequence[int] | None = None
    discriminator_lr: float | None = None
    discriminator_decay: float | None = None
    discriminator_steps: int | None = None
    pac: int | None = None

    def __post_init__(self) -> None:
        if self.training not in get_args(Training):
            raise ValueError(f'training is {self.training!r}; choose from {get_args(Training)}.')
        for names, wanted, is_valid in _RULES:
            for name in names:
                value = getattr(self, name)
                if value is not None and not is_valid(value):
                    raise ValueError(f'{name} is {value!r}; it must be {wanted}, or None.')


def _is_count(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) > 0


_RULES = (
    (('epochs', 'batch_size', 'discriminator_steps', 'pac'), 'a positive integer', _is_count),
    (
        ('max_training_time', 'generator_lr', 'discriminator_lr'),
        'a positive number',
        lambda value: isinstance(value, Real) and float(value) > 0,
    ),
    (
        ('generator_decay', 'discriminator_decay'),
        'zero or more',
        lambda value: isinstance(value, Real) and float(value) >= 0,
    ),
    (
        ('generator_dim', 'discriminator_dim'),
        'a list of layer widths such as (64, 64)',
        lambda value: isinstance(value, Sequence) and len(value) and all(map(_is_count, value)),
    ),
)
