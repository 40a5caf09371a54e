"""Format 1: a pickle of the synthesizer's attributes, with SDV's and RDT's objects as they were."""

from typing import Any

from sdv.cag import FixedCombinations

from sdv_causal.privacy.combinations import list_combinations
from sdv_causal.privacy.protection import Protection
from sdv_causal.single_table.processor import TableProcessor


def upgrade_state(state: dict[str, Any]) -> dict[str, Any]:
    """Return the attributes as they are today. Nothing was withheld, so ``min_subjects`` is 1."""
    _upgrade_processor(state['_data_processor'], state['_reject_sampling_constraints'])
    if parts := state['_fitted_parts']:
        _upgrade_processor(parts['processor'], parts['checked'])
    return {**state, 'min_subjects': 1, '_is_from_format_1': True}


def _upgrade_processor(processor: TableProcessor, constraints: list[Any]) -> None:
    assigned = processor._hyper_transformer.field_transformers
    combinations = {
        tuple(each.column_names): list_combinations(each._combinations)
        for each in constraints
        if type(each) is FixedCombinations and each._fitted
    }
    plan = Protection(keys=list(getattr(processor, 'identifiers', ())), combinations=combinations)
    processor.protection = plan if assigned else None
    processor.history = {name: [n] for name, each in assigned.items() if (n := _count_made(each))}


def _count_made(transformer: Any) -> int:
    """Return how many unique values a generator has handed out, so that none is used again."""
    if hasattr(transformer, 'faker'):
        return max((len(seen) - 1 for seen in transformer.faker.unique._seen.values()), default=0)
    made = getattr(transformer, 'generated', None) or getattr(transformer, '_counter', 0)
    return made + getattr(transformer, '_num_fallback_samples_generated', 0)
