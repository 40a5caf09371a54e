"""Adaptive regression splines: a sparse sum of products of steps, hinges and the treatment.

After Friedman's MARS (1991). Each round shortlists products by their correlation with the
residual, then adds and drops terms by exact least squares.
"""

from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression

from sdv_causal.balancing.learners.scaling import round_between

LINE, ABOVE, BELOW, RISING, FALLING = range(5)
_STEP_KNOTS, _HINGE_KNOTS = 31, 7
_MAX_FACTORS = 4
_MAX_TERMS = 120
_MAX_PARENTS = 48
_SHORTLIST = 64
_ROUNDS = 14
_MIN_ROWS = 10  # A term that fewer rows hold would store their outcomes.
_MIN_SIDE_ROWS = 5

Term = tuple[int, ...]


@dataclass
class Factors:
    """Functions of one column each: the column, the kind of function and its knot."""

    columns: np.ndarray
    kinds: np.ndarray
    knots: np.ndarray

    def evaluate(self, features: np.ndarray) -> np.ndarray:
        """Return one row of values per factor."""
        values = np.ascontiguousarray(features.T)[self.columns] - self.knots[:, None]
        for row, kind in zip(values, self.kinds, strict=True):
            if kind in (BELOW, FALLING):
                np.negative(row, out=row)
            if kind in (ABOVE, BELOW):
                np.greater(row, 0, out=row)
            elif kind != LINE:
                np.maximum(row, 0, out=row)
        return values


def propose_factors(features: np.ndarray) -> Factors:
    """List each column's steps and hinges, with knots between its quantiles."""
    found = []
    for column, values in enumerate(features.T):
        steps, hinges = find_knots(values, _STEP_KNOTS), find_knots(values, _HINGE_KNOTS)
        found += [(column, ABOVE, knot) for knot in steps]
        found += [(column, BELOW, knot) for knot in hinges]
        if len(steps) > 1:
            found += [(column, LINE, 0.0)]
            found += [(column, kind, knot) for kind in (RISING, FALLING) for knot in hinges]
    columns, kinds, knots = np.array(found).reshape(-1, 3).T
    return Factors(columns.astype(int), kinds.astype(int), knots.astype(np.float32))


def find_knots(values: np.ndarray, count: int) -> np.ndarray:
    """Return up to ``count`` thresholds, each between two values that occur."""
    levels, sizes = np.unique(values, return_counts=True)
    below = np.arange(len(levels) - 1)
    if len(below) > count:
        quantiles = np.quantile(values, np.arange(1, count + 1) / (count + 1), method='lower')
        below = np.unique(np.minimum(np.searchsorted(levels, quantiles), len(levels) - 2))
    below = below[_find_inner(sizes)[below]]
    return round_between(levels[below], levels[below + 1])


def _find_inner(sizes: np.ndarray) -> np.ndarray:
    """Flag the gaps between levels that single out no few extreme rows."""
    under = sizes.cumsum()[:-1]
    return (np.minimum(under, sizes.sum() - under) >= _MIN_SIDE_ROWS) | (len(sizes) == 2)


@dataclass
class Splines:
    """A fitted sum of products. Each term lists its factors."""

    factors: Factors
    terms: list[list[int]]
    coefficients: np.ndarray

    @classmethod
    def fit(
        cls,
        features: np.ndarray,
        target: np.ndarray,
        rng: np.random.Generator,
        *,
        binary: bool,
        flags: int = 1,
    ) -> 'Splines':
        """Select and fit terms, to the logit if ``binary``. The last ``flags`` flag the arms."""
        factors = propose_factors(features)
        search = _Search(factors, features, target, flags, rng)
        for _ in range(_ROUNDS):
            if not search.improve():
                break
        search.sharpen_steps()
        search.improve()
        coefficients = search.coefficients
        if binary:
            coefficients = _fit_logit(_multiply(search.values, search.terms), target)
        used = sorted({factor for term in search.terms for factor in term})
        return cls(
            Factors(factors.columns[used], factors.kinds[used], factors.knots[used]),
            [[used.index(factor) for factor in term] for term in search.terms],
            coefficients,
        )

    def predict(self, features: np.ndarray) -> np.ndarray:
        """Return the fitted function at each row."""
        return self.coefficients @ _multiply(self.factors.evaluate(features), self.terms)


def _multiply(values: np.ndarray, terms: list) -> np.ndarray:
    products = np.ones((len(terms), values.shape[1]), dtype=np.float32)
    for product, term in zip(products, terms, strict=True):
        for factor in term:
            product *= values[factor]
    return products


def _fit_logit(products: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Refit the terms by logistic regression. The first term is the constant."""
    if len(products) == 1 or not np.ptp(target):
        odds = (target.sum() + 0.5) / ((1 - target).sum() + 0.5)
        return np.append(np.log(odds), np.zeros(len(products) - 1))
    # A weak ridge keeps the logit finite where a term separates the classes.
    model = LogisticRegression(C=100, solver='newton-cholesky').fit(
        products[1:].T.astype(float), target
    )
    return np.append(model.intercept_, model.coef_)


class _Search:
    """The terms chosen so far, and the rounds that improve them."""

    def __init__(
        self,
        factors: Factors,
        features: np.ndarray,
        target: np.ndarray,
        flags: int,
        rng: np.random.Generator,
    ) -> None:
        self.factors, self.features = factors, features
        self.values = factors.evaluate(features)
        self.squares = self.values**2
        self.families = factors.columns * 5 + factors.kinds
        self.arms = np.flatnonzero(factors.columns >= features.shape[1] - flags).tolist()
        self.target = target
        self.residual = target - target.mean()
        self.terms: list[Term] = [(), *((arm,) for arm in self.arms if factors.kinds[arm] == ABOVE)]
        self.fixed = len(self.terms)
        self.coefficients = np.zeros(self.fixed)
        self.moments: dict[Term, tuple[np.ndarray, np.ndarray]] = {}
        # The best of many useless candidates gains about 2 log(their number).
        self.penalty = 1.5 * np.log(len(self.values) + 2)
        self.rng = rng

    def improve(self) -> bool:
        """Run one round, and return whether it changed the terms."""
        terms = list(dict.fromkeys([*self.terms, *self._shortlist(), *self._neighbours()]))
        products = _multiply(self.values, terms)
        usable = np.count_nonzero(products, axis=1) >= _MIN_ROWS
        usable[: self.fixed] = True
        terms = [term for term, keep in zip(terms, usable, strict=True) if keep]
        design = np.vstack([products[usable], self.target], dtype=float)
        costs = np.array([self.penalty * (0.5 + 0.5 * len(set(t) - set(self.arms))) for t in terms])
        start = int(usable[: len(self.terms)].sum())
        chosen, self.coefficients = _select(design, start, self.fixed, costs)
        self.residual = self.target - self.coefficients @ design[chosen]
        before, self.terms = self.terms, [terms[index] for index in chosen]
        return before != self.terms

    def sharpen_steps(self) -> None:
        """Move each step from its quantile to the best threshold, as a rule of eligibility has."""
        for factor in {factor for term in self.terms for factor in term}:
            if self.factors.kinds[factor] not in (ABOVE, BELOW):
                continue
            holders = [at for at, term in enumerate(self.terms) if factor in term]
            others = [[other for other in self.terms[at] if other != factor] for at in holders]
            heights = self.coefficients[holders] @ _multiply(self.values, others)
            unexplained = self.residual + heights * self.values[factor]
            column = self.features[:, self.factors.columns[factor]]
            levels, level, sizes = np.unique(column, return_inverse=True, return_counts=True)
            gains = np.bincount(level, heights * (2 * unexplained - heights)).cumsum()[:-1]
            is_below = self.factors.kinds[factor] == BELOW
            best = np.where(_find_inner(sizes), gains if is_below else -gains, -np.inf).argmax()
            self.factors.knots[factor] = round_between(levels[best], levels[best + 1])
            self.values[factor] = (level <= best) == is_below
            self.residual = unexplained - heights * self.values[factor]

    def _parents(self) -> list[Term]:
        """Return the products that a new factor may multiply."""
        always = [(), *((arm,) for arm in self.arms)]
        others = [term for term in self.terms if len(term) < _MAX_FACTORS]
        others += [term[:at] + term[at + 1 :] for term in self.terms for at in range(len(term))]
        others = [term for term in dict.fromkeys(others) if term not in always]
        return always + [others[at] for at in self.rng.permutation(len(others))[:_MAX_PARENTS]]

    def _shortlist(self) -> list[Term]:
        """Return the products that best explain the residual, one per parent and family."""
        parents = self._parents()
        new = [parent for parent in parents if parent not in self.moments]
        weights = _multiply(self.values, new) ** 2
        totals = weights.sum(axis=1, keepdims=True) + 1e-9
        means = weights @ self.values.T / totals
        spreads = np.maximum(weights @ self.squares.T - totals * means**2, 1e-3 * totals)
        self.moments.update(zip(new, zip(means, spreads, strict=True), strict=True))

        means, spreads = np.stack([self.moments[parent] for parent in parents], axis=1)
        pulls = _multiply(self.values, parents) * self.residual.astype(np.float32)
        gains = (pulls @ self.values.T - pulls.sum(axis=1, keepdims=True) * means) ** 2 / spreads
        gains[: 1 + len(self.arms)] *= 2
        count = min(gains.size, 16 * _SHORTLIST)
        best = np.argpartition(-gains.ravel(), count - 1)[:count]
        rows, factors = np.unravel_index(best[np.argsort(-gains.flat[best])], gains.shape)
        first = np.unique(
            rows * (self.families.max(initial=0) + 1) + self.families[factors], return_index=True
        )[1]
        return [
            tuple(sorted((*parents[rows[at]], int(factors[at]))))
            for at in np.sort(first)[:_SHORTLIST]
        ]

    def _neighbours(self) -> list[Term]:
        """Return variants of the chosen terms, which the residual cannot point to."""
        found = []
        for term in self.terms:
            covariates = tuple(factor for factor in term if factor not in self.arms)
            found += [covariates, *((*covariates, arm) for arm in self.arms)]
            for at, factor in enumerate(term):
                rest = term[:at] + term[at + 1 :]
                found.append(rest)
                for other in (factor - 1, factor + 1):
                    if (
                        0 <= other < len(self.families)
                        and self.families[other] == self.families[factor]
                    ):
                        found.append(tuple(sorted((*rest, other))))
        found = [term for term in dict.fromkeys(found) if term not in self.terms]
        return [found[at] for at in self.rng.permutation(len(found))[: 2 * _SHORTLIST]]


def _select(
    design: np.ndarray, start: int, fixed: int, costs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Run stepwise least squares from the first ``start`` rows; the last row is the target."""
    gram = design @ design.T
    sizes = gram.diagonal().copy()
    chosen = np.zeros(len(costs), dtype=bool)

    def toggle(index: int) -> None:
        # Goodnight's sweep operator moves one term into the regression, or out of it.
        pivot, row = gram[index, index], gram[index].copy()
        gram[:] -= np.outer(row / pivot, row)
        gram[index] = gram[:, index] = row / abs(pivot)
        gram[index, index] = -1 / pivot
        chosen[index] = not chosen[index]

    for index in range(start):
        if gram[index, index] > 1e-6 * sizes[index]:
            toggle(index)
    for _ in range(_SHORTLIST):
        pivots = gram.diagonal()[:-1]
        free = np.where(chosen, True, (pivots > 1e-4 * sizes[:-1]) & (chosen.sum() < _MAX_TERMS))
        free[:fixed] = False
        noise = (gram[-1, -1] + 1e-6 * sizes[-1] + 1e-12) / max(
            design.shape[1] - 2 * chosen.sum(), 1
        )
        change = gram[-1, :-1] ** 2 / np.where(free, pivots, 1) / noise
        gains = np.where(free, change + np.where(chosen, costs, -costs), 0)
        if gains.max() <= 1e-6:
            break
        toggle(int(gains.argmax()))
    return np.flatnonzero(chosen), gram[-1, :-1][chosen]
