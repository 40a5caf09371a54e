import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from sdv.errors import NotFittedError, SynthesizerInputError
from sdv.utils import load_synthesizer

from sdv_causal import CausalTGANSynthesizer
from sdv_causal.datasets.clinic import CLINIC
from sdv_causal.scm.fit.settings import Settings
from sdv_causal.scm.fit.wgan.critic import Critic
from tests.helpers import TABLE, describe, distance, fit, sample, slope

GRAPHS = {
    'full': {'dose': ['sick'], 'effect': ['dose']},
    'partial': {'dose': ['sick']},
    'none': None,
}


@pytest.fixture(scope='module')
def chain():
    rng = np.random.default_rng(3)
    sick = rng.random(1500) < 0.3
    dose = 3 * sick + rng.normal(size=1500)
    return pd.DataFrame({'effect': rng.normal(size=1500) - dose, 'dose': dose, 'sick': sick})


def test_the_clinic_is_reproduced(clinic):
    rows, truth = sample(clinic, 30_000), CLINIC.sample(30_000, seed=9)

    for name in truth.columns.drop('admitted'):
        assert distance(rows[name], truth[name]) < 0.025, name
    drawn, true = (
        f.select_dtypes(['number', bool])[truth.columns.drop(['admitted', 'severity'])]
        for f in (rows, truth)
    )
    assert (drawn.corr() - true.corr()).abs().max().max() < 0.06
    assert (rows['cost'] == 0).mean() == pytest.approx((truth['cost'] == 0).mean(), abs=0.015)
    gaps = [f['recovery_days'].isna().groupby(f['relapse']).mean() for f in (rows, truth)]
    assert np.allclose(*gaps, atol=0.03)


@pytest.mark.parametrize('graph', GRAPHS)
@pytest.mark.parametrize('training', ['hybrid', 'likelihood', 'adversarial'])
def test_every_training_learns_every_graph(chain, training, graph):
    quick = {'epochs': 25, 'batch_size': 128, 'discriminator_dim': (32, 32)}
    options = quick if training == 'adversarial' else {}
    synthesizer = fit(chain, GRAPHS[graph], training=training, **options)
    rows = sample(synthesizer, 5000)
    tolerance = 0.3 if training == 'adversarial' else 0.05

    assert slope(rows['sick'], rows['dose']) == pytest.approx(3, rel=tolerance)
    assert slope(rows['dose'], rows['effect']) == pytest.approx(-1, rel=tolerance)
    if (training, graph) == ('adversarial', 'partial'):
        stages = synthesizer.get_loss_values()['Stage'].unique().tolist()
        assert stages == ['adversarial (causal)', 'adversarial (conditional)']


def test_the_causal_part_is_frozen_while_the_rest_trains(chain, rng):
    options = {'training': 'adversarial', 'epochs': 3}
    first = fit(chain, GRAPHS['partial'], **options)
    second = fit(
        chain.assign(effect=rng.permutation(chain['effect'])), GRAPHS['partial'], **options
    )

    assert sample(first, 100)[['sick', 'dose']].equals(sample(second, 100)[['sick', 'dose']])


@pytest.mark.parametrize('training', ['hybrid', 'adversarial'])
def test_a_non_parent_has_no_influence(chain, training):
    graph = {'dose': [], 'effect': ['sick']}
    synthesizer = fit(chain, graph, training=training, epochs=5, complete_graph=False)
    effects = []
    for dose in (-2.0, 5.0):
        synthesizer.reset_sampling()
        known = pd.DataFrame({'dose': dose, 'sick': chain['sick']})
        effects.append(synthesizer.sample_remaining_columns(known)[TABLE]['effect'])
    rows = sample(synthesizer, 10_000)

    assert chain['dose'].corr(chain['effect']) < -0.8
    assert effects[0].equals(effects[1])
    assert abs(rows['dose'].corr(rows['effect'])) < 0.04


@pytest.mark.parametrize('training', ['hybrid', 'likelihood', 'adversarial'])
@pytest.mark.parametrize(('epochs', 'batch_size'), [(1, 1), (3, 7), (4, 100_000)])
def test_epochs_are_honoured_at_any_batch_size(chain, training, epochs, batch_size):
    options = {'epochs': epochs, 'batch_size': batch_size, 'pac': 3}
    synthesizer = fit(chain[:40], training=training, **options)
    losses = synthesizer.get_loss_values()

    assert losses['Epoch'].tolist() == list(range(epochs))
    assert np.isfinite(losses['Generator Loss']).all()
    assert sample(synthesizer, 20).notna().all().all()


@pytest.mark.parametrize('training', ['hybrid', 'adversarial'])
def test_the_time_limit_ends_training(chain, training):
    options = {'epochs': 1_000_000, 'max_training_time': 0.3}
    synthesizer = fit(chain, GRAPHS['partial'], training=training, **options)

    assert len(synthesizer.get_loss_values()) < 10_000
    assert sample(synthesizer, 20).notna().all().all()


def test_long_training_keeps_the_best_held_out_state(rng):
    frame = pd.DataFrame(rng.normal(size=(150, 4)), columns=list('abcd'))
    synthesizer = fit(frame, training='likelihood', epochs=300)
    losses = synthesizer.get_loss_values()
    recalled = [
        synthesizer.sample_remaining_columns(frame.drop(columns=name))[TABLE][name].corr(
            frame[name]
        )
        for name in frame
    ]

    assert losses['Generator Loss'].iloc[-1] < losses['Generator Loss'].iloc[0] - 0.5
    assert max(recalled) < 0.25  # Three standard errors. The last state has learnt the rows.


def test_a_gap_in_the_graph_does_not_bend_the_mechanisms(rng):
    cause = rng.normal(size=4000)
    frame = pd.DataFrame({'x': cause, 'hidden': cause + rng.normal(0, 0.2, 4000)})
    frame['y'] = np.abs(cause) + frame['hidden'] + rng.normal(0, 0.3, 4000)
    synthesizer = fit(frame, {'y': ['x', 'hidden']}, training='hybrid', complete_graph=False)
    known = frame[['x', 'hidden']]
    errors = synthesizer.sample_remaining_columns(known)[TABLE]['y'] - known.eval('abs(x) + hidden')

    assert errors.std() == pytest.approx(0.3, abs=0.03) and abs(errors.mean()) < 0.03


def test_the_critic_measures_the_distance_between_two_tables():
    """Only the gradient penalty keeps its slope near 1. Without it the gap grows without end."""
    generator = torch.Generator().manual_seed(0)
    critic = Critic(2, Settings(discriminator_lr=0.01, discriminator_dim=[16]), generator)
    fake = 0.1 * torch.randn(2, 200, generator=generator)
    real = fake + torch.tensor([[3.0], [0.0]])
    for _ in range(300):
        critic.update(real, fake)

    assert (critic.score(real) - critic.score(fake)).mean().item() == pytest.approx(3.4, abs=0.5)


@pytest.mark.parametrize('training', ['hybrid', 'adversarial'])
def test_divergence_raises(chain, training):
    synthesizer = CausalTGANSynthesizer(describe(chain), training=training, generator_lr=1e30)

    with pytest.raises(RuntimeError, match='diverged.*Lower generator_lr'):
        synthesizer.fit({TABLE: chain})
    assert not synthesizer.get_info()['is_fit']


@pytest.mark.parametrize(
    'option',
    [
        {'training': 'gan'},
        {'epochs': 0},
        {'batch_size': 2.5},
        {'generator_dim': 64},
        {'max_training_time': -1},
    ],
)
def test_a_bad_option_is_named(chain, option):
    with pytest.raises(SynthesizerInputError, match=f'^{next(iter(option))} is'):
        CausalTGANSynthesizer(describe(chain), **option)


def test_losses_are_plotted(clinic, chain):
    names = [trace.name for trace in clinic.get_loss_values_plot().data]

    assert names == ['Generator Loss', 'Discriminator Loss']
    with pytest.raises(NotFittedError):
        CausalTGANSynthesizer(describe(chain)).get_loss_values()


def test_the_graph_argument_overrides_the_metadata(chain):
    metadata = describe(chain, GRAPHS['full'])
    synthesizer = CausalTGANSynthesizer(metadata, causal_graph='digraph { effect -> sick }')

    assert list(synthesizer.get_causal_graph().edges) == [('effect', 'sick')]
    assert CausalTGANSynthesizer(describe(chain)).get_causal_graph() is None
    metadata.remove_column('dose')
    with pytest.raises(ValueError, match='stale'):
        CausalTGANSynthesizer(metadata)


def test_a_graph_can_be_discovered_during_fit(chain):
    synthesizer = fit(chain, causal_graph='discover')
    edges = {frozenset(edge) for edge in synthesizer.get_causal_graph().edges}

    assert edges == {frozenset({'sick', 'dose'}), frozenset({'dose', 'effect'})}
    assert sample(synthesizer, 5000).corr().sub(chain.corr()).abs().max().max() < 0.05
    with pytest.raises(ValueError, match='marked unoriented'):
        synthesizer.sample_interventions({'dose': 1}, 10)


@pytest.mark.parametrize(
    'first',
    [
        'sdv',
        'sdmetrics',
        'rdt',
        'sdv_causal.single_table.causal_tgan',
        'sdv_causal.scm.fit.fitting',
    ],
)
def test_any_import_order_is_silent(first):
    script = (
        f'import {first}; import sdv_causal; from sdv.single_table import CausalTGANSynthesizer;'
        'from sdv.single_table import CGANBalancer; from sdmetrics.single_table import LogCluster;'
        'assert CausalTGANSynthesizer is sdv_causal.CausalTGANSynthesizer'
    )
    result = subprocess.run([sys.executable, '-c', script], capture_output=True, text=True)

    assert (result.returncode, result.stderr) == (0, '')


@pytest.mark.skipif(not torch.cuda.is_available(), reason='needs CUDA')
@pytest.mark.parametrize('training', ['hybrid', 'adversarial'])
def test_a_model_trained_on_cuda_answers_there_and_on_a_cpu(chain, training, tmp_path, monkeypatch):
    torch.cuda.reset_peak_memory_stats()
    synthesizer = fit(chain, GRAPHS['full'], training=training, epochs=40)
    assert torch.cuda.max_memory_allocated() > 0
    synthesizer.save(tmp_path / 'model.pkl')
    monkeypatch.setattr(torch.cuda, 'is_available', lambda: False)

    for model in (synthesizer, load_synthesizer(tmp_path / 'model.pkl')):
        assert model.sample_interventions({'dose': 3}, 500)[TABLE]['effect'].mean() < -1
        assert (
            model.sample_remaining_columns(chain[['effect']])[TABLE]['dose'].corr(chain['dose'])
            > 0.3
        )
        assert model.sample_counterfactuals(chain, {'dose': 3})[TABLE]['effect'].mean() < -1


def test_a_large_table_keeps_its_rare_levels_and_what_follows_from_them(rng):
    size, rare = 200_000, {f'rare {number}': 3.0 * number - 9 for number in range(7)}
    kind = rng.permutation([*np.repeat(list(rare), 15), *rng.choice(list('abc'), size - 105)])
    frame = pd.DataFrame({'x': rng.normal(size=size), 'kind': kind})
    frame['y'] = frame['kind'].map(rare).fillna(0) + rng.exponential(size=size)
    rows = sample(fit(frame, [('x', 'kind'), ('kind', 'y')]), 1_000_000)
    groups = rows.groupby('kind')['y']

    assert groups.size()[list(rare)].between(45, 110).all()  # 75 are expected.
    assert (groups.median() - pd.Series(rare) - np.log(2)).abs().mean() < 1
