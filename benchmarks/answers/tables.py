"""Real tables of the size of a study, which ship inside causaldata and statsmodels."""

from importlib import import_module

import pandas as pd

_CAUSAL, _STATS = 'causaldata', 'statsmodels.datasets'
NHEFS_CONFOUNDERS = [
    *('sex', 'race', 'age', 'education', 'smokeintensity', 'smokeyrs', 'exercise', 'active'),
    'wt71',
]
# The package, and the columns to use with the outcome last.
TUNING = {
    'nsw_mixtape': (_CAUSAL, 'age educ black hisp marr nodegree re74 re75 treat re78'),
    'nhefs_complete': (_CAUSAL, ' '.join([*NHEFS_CONFOUNDERS, 'qsmk', 'wt82_71'])),
    'close_college': (_CAUSAL, 'black south smsa nearc4 married exper educ lwage'),
    'anes96': (_STATS, 'age educ income popul TVnews selfLR ClinLR DoleLR PID vote'),
    'black_politicians': (
        _CAUSAL,
        'south totalpop medianhhincom blackpercent urbanpercent leg_black leg_senator leg_democrat'
        ' treat_out responded',
    ),
    'modechoice': (_STATS, 'hinc psize mode ttme invc invt gc choice'),
}
HELD_BACK = {
    'Mroz': (_CAUSAL, 'age wc hc k5 k618 inc lwg lfp'),
    'social_insure': (
        _CAUSAL,
        'age male literacy agpop ricearea_2010 disaster_prob risk_averse default intensive'
        ' pre_takeup_rate takeup_survey',
    ),
    'thornton_hiv': (_CAUSAL, 'age distvct hiv2004 any tinc got'),
    'gov_transfers': (_CAUSAL, 'Age Education Income_Centered Participation Support'),
    'adult_services': (
        _CAUSAL,
        'age_cl appearance_cl asian_cl black_cl reg hot massage_cl llength unsafe lnw',
    ),
}


def cap(table: pd.DataFrame, depth: int = 5) -> pd.DataFrame:
    """Return the numbers clipped where a synthesizer bounds them: at the fifth most extreme."""
    lows = table.apply(lambda cells: cells.nsmallest(depth).iloc[-1])
    highs = table.apply(lambda cells: cells.nlargest(depth).iloc[-1])
    return table.clip(lows, highs, axis=1)


def load_table(name: str) -> pd.DataFrame:
    """Return a table as plain numbers."""
    package, columns = (TUNING | HELD_BACK)[name]
    rows = import_module(f'{package}.{name}').load_pandas().data[columns.split()]
    rows = rows.astype(object).map(lambda cell: {'yes': 1, 'no': 0}.get(cell, cell))
    return rows.astype(float).round(6)
