"""Write the benchmarks page and its plots."""

from pathlib import Path
from string import Template

from matplotlib.figure import Figure

from benchmarks.harness import plots, published, ratios, tables
from benchmarks.harness.knowledge import Setting
from benchmarks.harness.results import Results
from benchmarks.harness.tables import MAIN_LABELS, by_task
from benchmarks.harness.variants import (
    GAUSSIAN_NETWORKS,
    MIXED_NETWORKS,
    TABLES,
    THE_FOUR,
    TRAININGS,
)
from benchmarks.tasks import DISCRETE_NETWORKS

GRAPH_LABELS = ('authors_graph', 'half_graph', 'partial_graph', 'discover')
_OURS = ('identity', *TRAININGS)
_PEERS = MAIN_LABELS[len(_OURS) :]
_ADULT_MEASURES = {
    'fit': 'fit, s',
    'sample': 'sample, s',
    'detect': 'detect',
    'closer': 'closer',
    'shape': 'shape',
    'trend': 'trend',
    'auc': 'AUC',
    'diagnostic': 'diagnostic',
}
_DISTORTIONS = {'deleted': 'deleted', 'reversed': 'reversed', 'mixed': 'half of each'}


def write_page(results: Results, setting: Setting, docs_dir: Path) -> Path:
    """Fill the page's template from the results, and return where it was written."""

    def picture(name: str, figure: Figure | None) -> str:
        path = docs_dir / 'benchmarks' / f'{name}.png'
        if figure is None:
            path.unlink(missing_ok=True)
            return f'The plot of {name.replace("_", " ")}: {tables.NOT_RUN}.'
        figure.savefig(path, dpi=100)
        return f'![{name.replace("_", " ").capitalize()}](benchmarks/{path.name})'

    (docs_dir / 'benchmarks').mkdir(parents=True, exist_ok=True)
    table_labels = ('identity', 'hybrid', 'partial_graph', 'discover', *_PEERS)
    figures = {
        'quality_against_time': plots.plot_quality_against_time(results),
        'partial_knowledge': plots.plot_knowledge(
            results, setting, {'kept': 'kept'}, '% of nodes kept'
        ),
        'wrong_knowledge': plots.plot_knowledge(
            results, setting, _DISTORTIONS, '% of edges distorted'
        ),
    }
    parts = {
        'clock': {'cpu': 'CPU', 'wall': 'wall-clock'}[results.clock],
        'overview': tables.overview(results),
        'adult': tables.by_measure(
            results, 'adult', _ADULT_MEASURES, (*_OURS, *GRAPH_LABELS, *_PEERS)
        ),
        'networks': by_task(results, THE_FOUR[1:], ['fit', 'detect', 'closer'], MAIN_LABELS[1:]),
        'speed': ratios.speed_table(results),
        'ablation': tables.ablation(results),
        'likelihoods': by_task(
            results, DISCRETE_NETWORKS, ['l_syn', 'l_test'], published=published.LIKELIHOODS
        ),
        'correlations': by_task(
            results, GAUSSIAN_NETWORKS, ['pcd', 'log_cluster'], published=published.CORRELATIONS
        ),
        'divergences': by_task(
            results, MIXED_NETWORKS, ['kl', 'log_cluster'], published=published.DIVERGENCES
        ),
        'efficacies': by_task(results, TABLES, ['ml_efficacy'], table_labels, published.EFFICACIES),
        'table_detection': by_task(results, TABLES[1:], ['detect', 'closer'], table_labels),
        'num_draws': str(setting.num_draws),
        'training': setting.training,
        **{name: picture(name, figure) for name, figure in figures.items()},
    }
    template = Template(Path(__file__).with_name('page.md').read_text(encoding='utf-8'))
    path = docs_dir / 'benchmarks.md'
    path.write_text(template.substitute(parts), encoding='utf-8')
    return path
