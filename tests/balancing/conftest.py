"""One simulated study, and balancers fitted to it once."""

from functools import partial

import pytest
from sdv.metadata import Metadata

from sdv_causal import CGANBalancer, load
from sdv_causal.datasets.observational import simulate_study
from sdv_causal.encoding.table import TableEncoder
from sdv_causal.scm.model import CausalModel


class BalancerWithoutTrial(CGANBalancer):
    """The trial's models take half of a fit, and most tests draw no rows."""

    def _fit_trial(self, *_):
        return CausalModel(TableEncoder([], [], {}), [], 0)


def create_balancer(frame, *columns, graph=None, sdtypes=None, kind=CGANBalancer, **options):
    metadata = Metadata.detect_from_dataframes({'study': frame.copy()}, infer_keys=None)
    for name, sdtype in (sdtypes or {}).items():
        metadata.update_column(name, sdtype=sdtype)
    if graph is not None:
        metadata.set_causal_graph(graph)
    options.setdefault('random_state', 0)
    return kind(metadata, *(columns or ('treated', 'outcome')), **options)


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


@pytest.fixture(scope='session')
def analyse():
    return partial(fit_balancer, kind=BalancerWithoutTrial)


@pytest.fixture
def read_page(tmp_path):
    def write_and_read(balancer):
        balancer.save_html(tmp_path / 'study.html')
        page = (tmp_path / 'study.html').read_text(encoding='utf-8')
        return page[page.rindex('<body>') :]

    return write_and_read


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
