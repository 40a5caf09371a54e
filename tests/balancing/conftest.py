"""One simulated study, and balancers fitted to it once."""

import pytest
from sdv.metadata import Metadata

from sdv_causal import CGANBalancer, load
from sdv_causal.datasets.observational import simulate_study


def create_balancer(frame, *columns, graph=None, sdtypes=None, **options):
    metadata = Metadata.detect_from_dataframes({'study': frame.copy()}, infer_keys=None)
    for name, sdtype in (sdtypes or {}).items():
        metadata.update_column(name, sdtype=sdtype)
    if graph is not None:
        metadata.set_causal_graph(graph)
    options.setdefault('random_state', 0)
    return CGANBalancer(metadata, *(columns or ('treated', 'outcome')), **options)


def fit_balancer(frame, *columns, iterations=10, **options):
    """The game is short unless a test is about it."""
    balancer = create_balancer(frame, *columns, iterations=iterations, **options)
    balancer.fit({'study': frame})
    return balancer


@pytest.fixture(scope='session')
def create():
    return create_balancer


@pytest.fixture(scope='session')
def fit():
    return fit_balancer


@pytest.fixture
def reopen(tmp_path):
    def export_and_load(balancer):
        balancer.export(tmp_path / 'balancer.zip')
        return load(tmp_path / 'balancer.zip')

    return export_and_load


@pytest.fixture(scope='session')
def study():
    return simulate_study(2000, random_state=1)


@pytest.fixture(scope='session')
def fresh():
    return simulate_study(4000, random_state=2)


@pytest.fixture(scope='session')
def weighted(study):
    return fit_balancer(study.data, iterations=150)


@pytest.fixture(scope='session')
def represented(study):
    return fit_balancer(study.data, iterations=150, method='representation', estimand='ATE')
