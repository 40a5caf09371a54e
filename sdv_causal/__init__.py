"""Causal synthesizers, effect estimation and metrics for the Synthetic Data Vault."""

from importlib import import_module
from typing import Any

# Names load on first use: SDV imports this package while it is itself still being imported.
_MODULES = {
    'Between': 'sdv_causal.single_table.queries.conditions',
    'CGANBalancer': 'sdv_causal.single_table.cgan_balancer',
    'CausalMultiTableSynthesizer': 'sdv_causal.multi_table.synthesizer',
    'CausalSequenceSynthesizer': 'sdv_causal.sequential.synthesizer',
    'CausalTGANSynthesizer': 'sdv_causal.single_table.causal_tgan',
    'OneOf': 'sdv_causal.single_table.queries.conditions',
    'check_graph': 'sdv_causal.graph.checking',
    'discover_graph': 'sdv_causal.graph.discovery',
    'load': 'sdv_causal.single_table.saving.storing',
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f'module {__name__!r} has no attribute {name!r}')
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
