"""Small simulated tables with a known graph, for the metrics' and the report's tests."""

import numpy as np
import pandas as pd

from sdv_causal.tables import infer_table_metadata

EDGES = [
    ['age', 'treated'],
    ['age', 'pressure'],
    ['treated', 'pressure'],
    ['pressure', 'cost'],
    ['site', 'cost'],
]


def draw_patients(num_rows, seed, *, effect=2.0, mean_age=50, noise=1.0, leak=0.0):
    """Draw rows that follow EDGES. ``leak`` adds a link from age to cost, which EDGES lacks."""
    rng = np.random.default_rng(seed)
    age = rng.normal(mean_age, 10, num_rows)
    site = rng.choice(['north', 'south', 'west'], num_rows, p=[0.5, 0.3, 0.2])
    treated = rng.random(num_rows) < 1 / (1 + np.exp((50 - age) / 10))
    pressure = 0.2 * age + effect * treated + rng.normal(0, noise, num_rows)
    cost = pressure + 2 * (site == 'north') + leak * age + rng.normal(0, 1, num_rows)
    columns = {'age': age, 'site': site, 'treated': treated, 'pressure': pressure, 'cost': cost}
    return pd.DataFrame(columns)


def describe(frame, edges=EDGES, **sdtypes):
    """Return SDV's metadata dict for a table named ``patients``."""
    table = infer_table_metadata(frame)
    table['columns'] |= sdtypes
    if edges is not None:
        table['causal_graph'] = {'edges': edges}
    return {'tables': {'patients': table}}


def shuffle_columns(frame, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({name: rng.permutation(frame[name].to_numpy()) for name in frame})


def draw_messy(num_rows, seed):
    """Return patients with the awkward columns of real tables, and their metadata."""
    rng = np.random.default_rng(seed + 100)
    frame = draw_patients(num_rows, seed)
    seen = pd.Timestamp('2021-03-01', tz='Europe/Paris') + pd.to_timedelta(frame['age'], 'D')

    def blank(column, share):
        return column.mask(rng.random(num_rows) < share)

    frame = frame.assign(
        key=np.arange(num_rows) + 1_000_000 * seed,
        email=[f'{seed}.{row}@example.com' for row in range(num_rows)],
        site=blank(frame['site'].astype('string'), 0.1),
        treated=blank(frame['treated'].astype('boolean'), 0.05),
        cost=blank(frame['cost'].astype('Float64'), 0.2),
        visits=blank(pd.Series(rng.poisson(1, num_rows), dtype='Int64'), 0.1),
        grade=pd.Categorical(rng.choice(['a', 'b'], num_rows), ['a', 'b', 'unused'], ordered=True),
        seen=blank(seen, 0.1),
        born=seen.dt.strftime('%d/%m/%Y'),
        rare=blank(frame['age'], 0.9),
        fee=np.where(rng.random(num_rows) < 0.89, 0, rng.lognormal(5, 2, num_rows)),
        twin=frame['pressure'],
        constant=0.1,
        empty=np.nan,
    )
    frame.index = rng.choice(['x', 'y'], num_rows)
    metadata = describe(
        frame,
        key={'sdtype': 'id'},
        email={'sdtype': 'email', 'pii': True},
        born={'sdtype': 'datetime', 'datetime_format': '%d/%m/%Y'},
    )
    metadata['tables']['patients']['primary_key'] = 'key'
    return frame, metadata


def draw_visits(num_people=300, visits=8, seed=0):
    """Return visits in a shuffled order, with uneven numbers of them for each patient."""
    rng = np.random.default_rng(seed)
    people = pd.DataFrame(
        {
            'record': [f'R{n}' for n in rng.choice(10**6, num_people, replace=False)],
            'born': pd.Timestamp('1940')
            + pd.to_timedelta(rng.integers(23_000, size=num_people), 'D'),
            'district': rng.choice(list('ABCDEFGHIJKL'), num_people),
            'diagnosis': rng.choice(list('vwxyz'), num_people),
        }
    )
    rows = people.loc[people.index.repeat(1 + rng.poisson(visits - 1, num_people))]
    rows = rows.assign(pressure=rng.normal(130, 15, len(rows)).round(), constant=1)
    return rows.sample(frac=1, random_state=seed)
