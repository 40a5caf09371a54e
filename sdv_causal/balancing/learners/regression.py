"""The cross-fitted regression behind both the outcome model and the propensity score."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import expit, logit
from torch import Tensor
from torch.nn import functional

from sdv_causal.balancing.learners.networks import Batches, Networks, evaluate, to_tensor
from sdv_causal.balancing.learners.scaling import tame
from sdv_causal.balancing.learners.splines import Splines
from sdv_causal.numerics.optimizer import Optimizer

FOLDS = 5
_EXPONENTIAL_UNITS = 4
_MAX_SPLINE_COLUMNS = 100
_MAX_SPLINE_CELLS = 600_000
_MAX_SPLINE_ROWS = 30_000
_MAX_LOGIT = 12.0
_MAX_REACH = 6  # How many spreads a prediction may lie beyond the observed outcomes.


def assign_folds(arms: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Deal the rows into folds, each with its share of every arm."""
    folds = np.empty(len(arms), dtype=int)
    folds[np.lexsort((rng.random(len(arms)), arms))] = np.arange(len(arms)) % FOLDS
    return folds


def get_training_masks(folds: np.ndarray) -> np.ndarray:
    """Return ``[FOLDS, rows]``: the rows that each fold's member may learn from."""
    return folds != np.arange(FOLDS)[:, None]


@dataclass
class Regression:
    """A network and splines per fold, blended by their error on held-out rows.

    The network suits smooth surfaces and many weak causes; the splines suit thresholds and sparse
    interactions. Features come as ``[views, rows, columns]``: member ``k`` reads view
    ``k % views``, which may be its own imputation or its own representation.
    """

    binary: bool
    centre: float
    scale: float
    low: float
    high: float
    networks: Networks
    splines: list[Splines]
    spline_columns: np.ndarray
    network_share: float = 0.5

    @classmethod
    def fit(
        cls,
        views: np.ndarray,
        arms: np.ndarray,
        target: np.ndarray,
        folds: np.ndarray,
        rng: np.random.Generator,
        steps: int = 400,
    ) -> 'Regression':
        """Fit E[target | features, arm] where it is known. Zeros and ones are fitted by logit."""
        heads = max(int(arms.max()) + 1, 2)
        if not (known := ~np.isnan(target)).all():
            views, arms, target, folds = views[:, known], arms[known], target[known], folds[known]
        binary = bool(np.isin(target, (0, 1)).all() and np.ptp(target))
        spread = float(target.std()) or 1.0
        if binary:
            centre, scale, response = float(logit(target.mean())), 1 / spread, target
            low, high = -_MAX_LOGIT, _MAX_LOGIT
        else:
            centre, scale = float(target.mean()), spread
            response = (target - centre) / scale
            # Whole spreads, so that no row's outcome is stored. A constant stays constant.
            reach = _MAX_REACH * bool(np.ptp(target))
            low = float(centre + scale * (np.floor(response.min()) - reach))
            high = float(centre + scale * (np.ceil(response.max()) + reach))

        masks = get_training_masks(folds)
        link = (centre, scale) if binary else None
        networks = _train_networks(tame(views), arms, heads, response, masks, link, steps, rng)
        blank = np.flatnonzero(~views.any(axis=(0, 1))).tolist()
        networks.weights[0].data[:, blank] = 0  # Nothing was learnt of these columns.
        relevance = networks.weights[0].detach().norm(dim=2).numpy()
        columns = np.sort(np.argsort(-relevance, axis=1)[:, :_MAX_SPLINE_COLUMNS], axis=1)
        splines = []
        for member, mask in enumerate(masks):
            limit = min(_MAX_SPLINE_ROWS, _MAX_SPLINE_CELLS // columns.shape[1])
            rows = rng.permutation(np.flatnonzero(mask))[:limit]
            features = views[member % len(views)][np.ix_(rows, columns[member])]
            features = _with_arm(features, arms[rows], heads)
            splines.append(
                Splines.fit(features, response[rows], rng, binary=binary, flags=heads - 1)
            )

        model = cls(binary, centre, scale, low, high, networks, splines, columns)
        network, spline = model._predict_each(views)[:, folds, np.arange(len(folds)), arms * 1]
        shares = np.linspace(0, 1, 21)
        blends = (share * network + (1 - share) * spline for share in shares)
        losses = [
            np.mean(np.logaddexp(0, blend) - target * blend if binary else (blend - target) ** 2)
            for blend in blends
        ]
        model.network_share = float(shares[np.argmin(losses)])
        return model

    def predict(self, views: np.ndarray) -> np.ndarray:
        """Return ``[rows, arms]``: the mean in each arm, averaged over the members."""
        return self._predict_members(views).mean(axis=0)

    def predict_held_out(self, views: np.ndarray, folds: np.ndarray) -> np.ndarray:
        """Like ``predict`` on the training rows, each by the member that never saw it."""
        return self._predict_members(views)[folds, np.arange(len(folds))]

    def _predict_members(self, views: np.ndarray) -> np.ndarray:
        network, spline = self._predict_each(views)
        blend = self.network_share * network + (1 - self.network_share) * spline
        return expit(blend) if self.binary else blend

    def _predict_each(self, views: np.ndarray) -> np.ndarray:
        """Return ``[network or splines, members, rows, arms]``, as logits if binary."""
        network = evaluate(lambda rows: self.networks(rows, _ACTIVATIONS), tame(views), FOLDS)
        both = np.stack([network, network]).astype(float)
        for member, splines in enumerate(self.splines):
            features = views[member % len(views)][:, self.spline_columns[member]]
            for arm in range(heads := network.shape[2]):
                both[1, member, :, arm] = splines.predict(_with_arm(features, np.array(arm), heads))
        standardised = slice(1 if self.binary else 2)
        both[standardised] = self.centre + self.scale * both[standardised]
        return np.clip(both, self.low, self.high)


def _with_arm(features: np.ndarray, arms: np.ndarray, heads: int) -> np.ndarray:
    flags = np.broadcast_to(arms, len(features))[:, None] == np.arange(1, heads)
    return np.hstack([features, flags.astype(np.float32)])


def _elu_and_exponential(values: Tensor) -> Tensor:
    # Costs, counts and risks often multiply their causes, which ELU units fit only piecemeal.
    growing = values[..., :_EXPONENTIAL_UNITS].clamp(max=5).expm1()
    return torch.cat([growing, functional.elu(values[..., _EXPONENTIAL_UNITS:])], dim=2)


_ACTIVATIONS = (functional.elu, _elu_and_exponential)


def _train_networks(
    views: np.ndarray,
    arms: np.ndarray,
    heads: int,
    response: np.ndarray,
    masks: np.ndarray,
    link: tuple[float, float] | None,
    steps: int,
    rng: np.random.Generator,
) -> Networks:
    """Train a trunk with a head per arm. ``link`` holds the centre and scale of a logit."""
    large = len(response) > 2000
    width = 32 if len(response) > 8000 else 16
    steps *= 3 if len(response) > 8000 else 1
    networks = Networks.create(FOLDS, (views.shape[2], width, width, heads), rng)
    batches = Batches(views, masks, 256 if large else 128, rng)
    own, truth = torch.from_numpy(arms.astype(np.int64)), to_tensor(response)
    # Penalties shrink as sampling noise does, so they need no tuning to the table's size.
    strength = 1 / np.sqrt(len(response))
    optimizer = Optimizer(networks.parameters(), 0.04, (0.9, 0.99))
    for step in range(steps):
        features, rows = batches.draw()
        fitted = networks(features, _ACTIVATIONS).gather(2, own[rows][..., None])[..., 0]
        if link:
            logits = link[0] + link[1] * fitted
            error = FOLDS * functional.binary_cross_entropy_with_logits(logits, truth[rows])
        else:
            error = (fitted - truth[rows]).norm(dim=1).sum() / np.sqrt(rows.shape[1])
        # A concave group penalty silences idle columns and barely shrinks the useful ones.
        sparsity = torch.log1p(networks.weights[0].norm(dim=2) / 0.3).sum()
        size = torch.cat([weight.flatten() for weight in networks.weights]).square().sum()
        optimizer.descend(error + strength * (0.15 * sparsity + 0.075 * size), step / steps)
    return networks
