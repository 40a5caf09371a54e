"""A model as versioned plain data: dicts, lists, numbers, text and NumPy arrays."""

from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar

import torch

from sdv_causal.encoding.column import Column, ColumnSpec
from sdv_causal.encoding.grid import Grid
from sdv_causal.encoding.table import TableEncoder
from sdv_causal.encoding.warp import Warp
from sdv_causal.scm.mechanism.bins import Bins
from sdv_causal.scm.mechanism.calendar import Calendar
from sdv_causal.scm.mechanism.correction import Correction, Regions
from sdv_causal.scm.mechanism.formulas import Line, Operation
from sdv_causal.scm.mechanism.limits import Limits
from sdv_causal.scm.mechanism.mechanism import Mechanism
from sdv_causal.scm.mechanism.push import Push
from sdv_causal.scm.mechanism.residual import Residual, Trend
from sdv_causal.scm.mechanism.tilted import Tilt
from sdv_causal.scm.model import CausalModel

FORMAT_VERSION = 2
Part = TypeVar('Part')
Parts = Mapping[str, Callable[..., Any]]

# These tags and the classes' field names are the saved format.
MODEL_PARTS: Parts = {
    'model': CausalModel,
    'encoder': TableEncoder,
    'column': Column,
    'spec': ColumnSpec,
    'grid': Grid,
    'warp': Warp,
    'mechanism': Mechanism,
    'residual': Residual,
    'trend': Trend,
    'line': Line,
    'operation': Operation,
    'limits': Limits,
    'regions': Regions,
    'correction': Correction,
    'bins': Bins,
    'number_tilt': Tilt,
    'push': Push,
    'calendar': Calendar,
}


def to_plain(item: Any, parts: Parts = MODEL_PARTS) -> dict[str, Any]:
    """Return ``item``, which is built of ``parts``, lists and tensors, as plain data."""
    tags = {part: tag for tag, part in parts.items()}

    def flatten(item: Any) -> Any:
        if isinstance(item, torch.Tensor):
            return {'part': 'tensor', 'fields': {'data': item.detach().cpu().numpy().copy()}}
        if isinstance(item, list):
            return [flatten(entry) for entry in item]
        if type(item) in tags:
            entries = {field.name: flatten(getattr(item, field.name)) for field in fields(item)}
            return {'part': tags[type(item)], 'fields': entries}
        return item

    return {'version': FORMAT_VERSION, 'content': flatten(item)}


def from_plain(plain: dict[str, Any], device: torch.device, parts: Parts = MODEL_PARTS) -> Any:
    """Undo ``to_plain``, with the tensors on ``device``."""
    if plain['version'] > FORMAT_VERSION:
        raise ValueError(
            f'This model was saved in format {plain["version"]}, and this release of sdv_causal'
            f' reads formats up to {FORMAT_VERSION}. Upgrade sdv_causal.'
        )
    builders = {**parts, 'tensor': lambda data: torch.tensor(data, device=device)}

    def build(item: Any) -> Any:
        if isinstance(item, list):
            return [build(entry) for entry in item]
        # A table's labels are also a dict, of lists, and a column may be named 'fields'.
        if isinstance(item, dict) and isinstance(item.get('fields'), dict):
            return builders[item['part']](**{k: build(v) for k, v in item['fields'].items()})
        return item

    return build(plain['content'])


def move(part: Part, device: torch.device) -> Part:
    """Return a part of a model with its tensors on ``device``."""
    item: Any = part
    if isinstance(item, torch.Tensor):
        item = item.to(device)
    elif isinstance(item, list):
        item = [move(entry, device) for entry in item]
    elif is_dataclass(item) and not isinstance(item, type):
        item = replace(item, **{f.name: move(getattr(item, f.name), device) for f in fields(item)})
    return item
