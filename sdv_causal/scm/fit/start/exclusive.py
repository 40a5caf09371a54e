"""Groups of two-level columns of which at most one is set in a row, such as one-hot flags."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sdv_causal.scm.mechanism.counts import IMPOSSIBLE
from sdv_causal.scm.mechanism.mechanism import Mechanism
from sdv_causal.scm.rows import Rows

_MAX_CELLS = 50_000_000
_MIN_MEMBERS = 3  # counts already know a pair
_MEMBER_EVIDENCE = 1.5  # in nats: how unlikely it is that chance kept a flag clear of the others
_GROUP_EVIDENCE = 40.0


class Group(NamedTuple):
    """The class in which each member is set, and whether one always is."""

    members: dict[int, int]
    is_exhaustive: bool


def find_exclusive_groups(rows: Rows) -> list[Group]:
    """Grow groups greedily, from the commonest flags to the rarest."""
    flags = [
        index
        for index, column in enumerate(rows.columns)
        if column.num_level_classes == 2 and not column.has_continuous
    ]
    if len(flags) < _MIN_MEMBERS:
        return []
    size = min(rows.size, _MAX_CELLS // len(flags))
    classes = torch.stack([rows.classes(index)[:size].byte() for index in flags])
    is_set = torch.cat([classes == 0, classes == 1]).float()
    pairs = (is_set @ is_set.T).cpu().numpy()
    counts, owners = pairs.diagonal(), np.tile(np.arange(len(flags)), 2)
    # The rows of a flag that is too rare to keep look as if nothing were set.
    slack = size * sum(column.withheld for column in rows.columns if column.is_constant)
    order = np.argsort(-counts, kind='stable')
    groups, is_free = [], np.ones(len(flags), dtype=bool)
    for first in (each for each in order if counts[each] <= size / 2):
        is_open = is_free[owners] & (pairs[first] == 0) & (owners != owners[first])
        if not is_free[owners[first]] or is_open.sum() < _MIN_MEMBERS - 1:
            continue
        members, covered, evidence = [first], counts[first], 0.0
        for other in order[is_open[order]]:
            nats = -counts[other] * np.log1p(-covered / (size + 1)) / rows.rows_per_subject
            is_new = owners[other] not in owners[members] and not pairs[other, members].any()
            if is_new and nats > _MEMBER_EVIDENCE:
                members, covered, evidence = (
                    [*members, other],
                    covered + counts[other],
                    evidence + nats,
                )
        if len(members) >= _MIN_MEMBERS and evidence > _GROUP_EVIDENCE:
            is_free[owners[members]] = False
            found = {flags[owners[each]]: int(each // len(flags)) for each in members}
            groups.append(Group(found, bool(size - covered <= slack + 0.5)))
    return groups


def exclude(mechanism: Mechanism, group: Group, rows: Rows) -> Tensor:
    """Return logits on the parents' features that keep the column clear of the earlier members."""
    child, earlier = mechanism.child, [p for p in mechanism.parents if p in group.members]
    own, logits = group.members[child], torch.zeros_like(mechanism.prior)
    is_last = group.is_exhaustive and len(earlier) == len(group.members) - 1
    classes = logits[-rows.columns[child].num_classes :]
    is_clear, start = torch.ones(rows.size, dtype=torch.bool, device=rows.device), 1
    for parent in mechanism.parents:
        if parent in group.members:
            classes[own, start + group.members[parent]] = IMPOSSIBLE * (1 + is_last)
            is_clear &= rows.classes(parent) != group.members[parent]
        start += rows.columns[parent].num_features
    counts = rows.classes(child)[is_clear].bincount(minlength=len(classes))
    classes[:, 0] = ((counts + 0.5) / counts.sum()).log()
    if is_last:
        classes[own, 0], classes[1 - own, 0] = -IMPOSSIBLE, 0
    return logits
