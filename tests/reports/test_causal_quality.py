"""CausalQualityReport, from generating it to the saved page."""

import json
import re
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sdv_causal.plotting import as_text
from sdv_causal.reports import CausalQualityReport
from sdv_causal.reports.layout import lay_out
from tests.metrics.worlds import EDGES, describe, draw_messy, draw_patients, shuffle_columns
from tests.reports.helpers import Page, generate, get_scores

pytestmark = pytest.mark.filterwarnings('error::RuntimeWarning')
REAL, HOLDOUT = draw_patients(1000, 0), draw_patients(500, 1)
ANALYSIS = {'treatment_column': 'treated', 'outcome_column': 'pressure'}
SCORED = [
    'Column Shapes',
    'Column Pair Trends',
    'Causal Mechanisms',
    'Main Effects',
    'Independences',
    'Treatment Effect',
    'Detection',
    'Memorisation',
    'Disclosure',
]


@pytest.fixture(scope='module')
def no_effect():
    synthetic = draw_patients(1000, 2, effect=0)
    return generate(REAL, synthetic, holdout_data=HOLDOUT, analysis=ANALYSIS)


def test_fresh_rows_score_high_and_shuffled_ones_low():
    fresh = generate(REAL, HOLDOUT).get_score()
    assert fresh >= 0.93
    assert generate(REAL, shuffle_columns(HOLDOUT)).get_score() < fresh - 0.2


def test_the_score_is_the_mean_of_the_properties(no_effect):
    scores = get_scores(no_effect)
    assert list(scores.index) == SCORED
    assert no_effect.get_score() == pytest.approx(scores.mean())
    assert scores['Treatment Effect'] < 0.2
    assert scores['Memorisation'] > 0.9


def test_the_main_picture_colours_the_broken_node(no_effect):
    figure = no_effect.get_visualization()
    (nodes,) = figure.select_traces({'name': 'columns'})
    names = [label.text for label in figure.layout.annotations]
    assert names[np.argmin(nodes.marker.color)] == 'pressure'
    across = dict(zip(names, nodes.x, strict=True))
    assert all(across[parent] < across[child] for parent, child in EDGES)


def test_a_poor_graph_is_told_from_a_poor_fit(no_effect, tmp_path):
    assert no_effect.get_details('Graph Check').empty
    assert 'The graph passes its check.' in Page(no_effect, tmp_path).text

    follows_the_graph = generate(draw_patients(1000, 0, leak=0.1), HOLDOUT)
    first = follows_the_graph.get_details('Graph Check').iloc[0]
    assert list(first[['Finding', 'Parent', 'Child']]) == ['missing edge', 'age', 'cost']
    assert 'most of all between age and cost' in Page(follows_the_graph, tmp_path).text


def test_a_copy_is_caught_or_the_check_says_that_it_cannot_tell(tmp_path):
    assert get_scores(generate(REAL, REAL, holdout_data=HOLDOUT))['Memorisation'] < 0.15
    unsure = generate(REAL, REAL, holdout_data=HOLDOUT[:20])
    assert np.isnan(get_scores(unsure)['Memorisation'])
    assert 'too few held-out or synthetic rows' in Page(unsure, tmp_path).text


def test_a_saved_report_comes_back_whole(no_effect, tmp_path):
    no_effect.save(tmp_path / 'report.json')
    loaded = CausalQualityReport.load(tmp_path / 'report.json')
    assert (loaded.get_score(), loaded.get_info()) == (no_effect.get_score(), no_effect.get_info())
    for name in SCORED:
        pd.testing.assert_frame_equal(loaded.get_details(name), no_effect.get_details(name))
    for name in [*SCORED, 'Graph Check']:
        figures = [each.get_visualization(name, 'patients') for each in (loaded, no_effect)]
        assert figures[0].layout == figures[1].layout
    assert Page(loaded, tmp_path).text == Page(no_effect, tmp_path).text


def test_a_report_saved_in_version_1_opens_whole(tmp_path):
    path = Path(__file__).parent / 'fixtures' / 'report_v1.json'
    saved = json.loads(path.read_text())
    CausalQualityReport.load(path).save(tmp_path / 'again.json')
    for report in map(CausalQualityReport.load, (path, tmp_path / 'again.json')):
        assert report.get_score() == pytest.approx(0.6116, abs=1e-4)
        assert report.get_info() == saved['info']
        for name, entry in saved['properties'].items():
            pd.testing.assert_frame_equal(report.get_details(name), pd.DataFrame(entry['details']))
        assert len(report.get_visualization().layout.annotations) == 5
        assert 'The analysis finds a different effect.' in Page(report, tmp_path).text
    with pytest.raises(ValueError, match="has no 'Main Effects'. Generate it again"):
        report.get_details('Main Effects')


def test_long_names_break_between_words_and_a_pair_is_listed_once(tmp_path):
    names = {'age': 'years_since_first_diagnosis', 'cost': 'Krankenversicherungsbeitrag'}
    real, synthetic = (rows.rename(columns=names) for rows in (REAL, shuffle_columns(HOLDOUT)))
    report = generate(
        real, synthetic, describe(real, [['site', names['cost']], ['treated', 'pressure']])
    )
    labels = {label.text for label in report.get_visualization().layout.annotations}
    assert {'years_since_<br>first_diagnosis', names['cost']} <= labels

    pairs = re.findall(r'dependence</td><td>(\w+)</td><td>(\w+)<', Page(report, tmp_path).source)
    assert len(set(map(frozenset, pairs))) == len(pairs) > 3


def test_other_files_are_not_loaded(tmp_path):
    path = tmp_path / 'report.json'
    path.write_bytes(b'\x80\x04')
    with pytest.raises(ValueError, match='was not written by CausalQualityReport.save'):
        CausalQualityReport.load(path)
    path.write_text(json.dumps({'version': 3}))
    with pytest.raises(ValueError, match='stored in version 3 of the format'):
        CausalQualityReport.load(path)


def test_names_and_values_stay_text_on_a_page_that_needs_no_network(tmp_path):
    odd = '</script><img src=x>&amp; %{x} $a$'
    names = {name: f'{name}{odd}' for name in REAL}
    real, synthetic = (
        rows.assign(treated=rows['treated'].map({False: '0', True: odd})).rename(columns=names)
        for rows in (draw_patients(300, 0, leak=0.3), draw_patients(300, 1, effect=0))
    )
    table = describe(real, [[names[u], names[v]] for u, v in EDGES])['tables']['patients']
    analysis = {argument: names[column] for argument, column in ANALYSIS.items()}
    report = generate(real, synthetic, {'tables': {odd: table}}, analysis=analysis)

    page = Page(report, tmp_path)

    assert f'{names["treated"]} = {odd}' in page.text
    assert 'img' not in dict(page.tags)
    assert not [each for _, each in page.tags if 'src' in each or each.get('href', '#')[0] != '#']
    for name in [*get_scores(report).index, 'Graph Check']:
        assert '<img' not in str(report.get_visualization(name).to_dict())
    assert as_text(odd) == '&lt;/script&gt;&lt;img src=x&gt;&amp;amp; &#37;{x} &#36;a&#36;'


def test_messy_tables_and_sdv_metadata(tmp_path, capsys):
    from sdv.metadata import Metadata

    (real, metadata), (synthetic, _) = draw_messy(300, 0), draw_messy(200, 1)
    report = CausalQualityReport()
    report.generate({'patients': real}, {'patients': synthetic}, Metadata.load_from_dict(metadata))

    assert f'Overall Score (Average): {report.get_score():.2%}' in capsys.readouterr().out
    assert report.get_score() > 0.88
    for name in 'Column Shapes', 'Causal Mechanisms':
        scores = report.get_details(name).set_index('Column')['Score']
        assert list(scores.index[scores.isna()]) == ['constant', 'empty']
    page = Page(report, tmp_path)
    assert 'Constant or empty, and not scored: constant, empty.' in page.text
    assert '@example.com' not in page.source


@pytest.mark.parametrize(
    'rows',
    [
        REAL[['age']][:50],
        REAL[['site', 'treated']][:50],
        REAL[:2],
        pd.DataFrame({'constant': [1] * 9}),
    ],
    ids=['one column', 'categories', 'two rows', 'constant'],
)
def test_bare_tables_with_no_graph(rows, tmp_path):
    report = generate(rows, rows, describe(rows, edges=None), holdout_data=rows)
    scores = get_scores(report)
    assert (scores.drop('Disclosure').dropna() == 1).all()
    assert scores[['Causal Mechanisms', 'Main Effects', 'Detection']].isna().all()
    assert 'There is no causal graph' in Page(report, tmp_path).text
    for name in get_scores(report).index:
        assert report.get_visualization(name).layout.title.text


def test_requests_that_cannot_be_met():
    with pytest.raises(ValueError, match='The report has not been generated'):
        CausalQualityReport().save_html('unused.html')
    report = generate(REAL[:30], HOLDOUT[:30])
    with pytest.raises(ValueError, match="has no 'Memorisation'. Pass `holdout_data`"):
        report.get_details('Memorisation')
    with pytest.raises(ValueError, match="Invalid property name 'Shapes'"):
        report.get_visualization('Shapes')
    with pytest.raises(ValueError, match="on the table 'patients', not 'visits'"):
        report.get_details('Detection', 'visits')


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(st.sets(st.tuples(st.integers(0, 9), st.integers(0, 9)), max_size=30))
def test_the_layout_runs_left_to_right_with_no_overlap(pairs):
    graph = nx.DiGraph([(f'n{min(pair)}', f'n{max(pair)}') for pair in pairs if len(set(pair)) > 1])
    graph.add_node('alone')
    places, paths = lay_out(graph)
    for (parent, child), path in paths.items():
        assert (path[0], path[-1]) == (places[parent], places[child])
        assert (np.diff([across for across, _ in path]) == 1).all()
    heights = pd.DataFrame(places.values()).sort_values(1).groupby(0)[1]
    assert (heights.diff().dropna() > 0.999).all()


def test_an_edge_that_the_synthesizer_added_is_drawn_apart(tmp_path):
    from sdv.metadata import Metadata

    graph = nx.DiGraph(EDGES[:-1])
    graph.add_edge(*EDGES[-1], added=True)
    metadata = Metadata.load_from_dict(describe(REAL, None))
    metadata.set_causal_graph(graph)
    generate(REAL[:200], HOLDOUT[:200], metadata).save(tmp_path / 'report.json')
    report = CausalQualityReport.load(tmp_path / 'report.json')
    lines = {each.name: each for each in report.get_visualization().data if each.mode == 'lines'}
    assert [lines[name].x.count(None) for name in ('edges', 'added edges')] == [4, 1]
    assert lines['edges'].line.color != lines['added edges'].line.color
    assert 'the synthesizer added them' in Page(report, tmp_path).text
