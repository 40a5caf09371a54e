"""A report as versioned JSON."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import networkx as nx
import pandas as pd

from sdv_causal.graph.serialization import graph_from_dict
from sdv_causal.reports.properties import Property

FORMAT_VERSION = 2


def write_report(
    path: Path, info: Mapping[str, Any], found: Mapping[str, Property], structure: nx.DiGraph
) -> None:
    """Write a report's parts."""
    saved = {
        'version': FORMAT_VERSION,
        'info': info,
        'structure': {'nodes': list(structure), 'edges': list(structure.edges(data=True))},
        'properties': {
            name: {'score': each.score, 'details': each.details.to_dict('list')}
            for name, each in found.items()
        },
    }
    path.write_text(json.dumps(saved), encoding='utf-8')


def read_report(path: Path) -> tuple[dict[str, Any], dict[str, Property], nx.DiGraph]:
    """Return the parts that ``write_report`` wrote, in this or an earlier version."""
    try:
        saved = json.loads(path.read_text(encoding='utf-8'))
        version = saved['version']
        if version in (1, FORMAT_VERSION):
            found = {
                name: Property(entry['score'], pd.DataFrame(entry['details']))
                for name, entry in saved['properties'].items()
            }
            return saved['info'], found, _read_structure(saved['structure'], version)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f'{path} was not written by CausalQualityReport.save.') from error
    raise ValueError(
        f'The report is stored in version {version!r} of the format, and this release reads up to '
        f'version {FORMAT_VERSION}. Upgrade sdv-causal.'
    )


def _read_structure(entry: Mapping[str, Any], version: int) -> nx.DiGraph:
    if version == 1:
        return graph_from_dict(entry)
    structure = nx.DiGraph()
    structure.add_nodes_from(entry['nodes'])
    structure.add_edges_from(entry['edges'])
    return structure
