"""Whom a result describes and what it assumes, in words."""

from dataclasses import dataclass

import numpy as np

from sdv_causal.balancing.inference.sample import Sample
from sdv_causal.balancing.inputs.question import Question


@dataclass
class Population:
    """Counts of a study's rows. ``units`` says what is independent, if not the rows."""

    size: int
    num_trimmed: int
    num_missing: int = 0
    units: str = ''

    @classmethod
    def count(cls, sample: Sample, kept: np.ndarray, noun: str) -> 'Population':
        """Count the rows. ``noun`` names the clusters, if there are any."""
        units = noun and f'{len(np.unique(sample.clusters[kept])):,} {noun}'
        masks = sample.members, sample.members & ~kept, kept & ~sample.observed
        size, num_trimmed, num_missing = (int(mask.sum()) for mask in masks)
        return cls(size, num_trimmed, num_missing, units)

    def describe(self, question: Question) -> str:
        """Return the population in words."""
        everyone = f'{self.size:,} {question.population_noun}'
        text = f'all {everyone}'
        if self.num_trimmed:
            text = (
                f'the {self.size - self.num_trimmed:,} of {everyone} that overlap: rows like those'
                ' with next to no chance of another arm were trimmed'
            )
        if question.uptake:
            moved = f'{question.uptake.column} is moved by {question.treatment.column}'
            text = f'those whose {moved}, among {text}'
            if question.uptake.level is None:
                text += ', each counted by how far it moves and by how much the instrument varies'
        if question.weight is not None:
            text += f', weighted by {question.weight}'
        if self.num_missing:
            text += f'; similar rows stand in for the {self.num_missing:,} with no outcome'
        return text

    def list_assumptions(self, has_imputations: bool) -> list[str]:
        """Return what is assumed of the rows, whatever the design."""
        assumptions = {
            f'the {self.units or "rows"} are independent': True,
            'outcomes are missing at random, given the arm and the covariates': self.num_missing,
            'covariates are missing at random': has_imputations,
        }
        return [text for text, applies in assumptions.items() if applies]
