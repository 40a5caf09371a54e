"""DoubleML with boosted trees. Run by the peers' interpreter, which lacks this package.

Usage: doubleml_peer.py DESIGN FILE.csv ...  Each answer is written beside its file, as JSON.
"""

import json
import sys
import time
from pathlib import Path

import doubleml
import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor


def estimate(design: str, rows: pd.DataFrame) -> list[float]:
    """Return the effect or, of three arms, those of the second and third against the first."""
    numbers, chances = HistGradientBoostingRegressor(), HistGradientBoostingClassifier()
    if design == 'missing outcomes':
        rows = rows.assign(seen=rows['outcome'].notna() * 1).fillna(0)
        data = doubleml.DoubleMLSSMData(rows, 'outcome', 'treated', s_col='seen')
        return doubleml.DoubleMLSSM(data, numbers, chances, chances).fit().coef.tolist()
    if design == 'instrument':
        data = doubleml.DoubleMLData(rows, 'outcome', 'treated', z_cols='offer')
        return doubleml.DoubleMLIIVM(data, numbers, chances, chances).fit().coef.tolist()
    data = doubleml.DoubleMLData(rows, 'outcome', 'treated')
    if design == 'three arms':
        means = doubleml.DoubleMLAPOS(data, numbers, chances, [0, 1, 2]).fit().coef
        return (means[1:] - means[0]).tolist()
    return doubleml.DoubleMLIRM(data, numbers, chances).fit().coef.tolist()


if __name__ == '__main__':
    for file in map(Path, sys.argv[2:]):
        np.random.seed(0)
        rows, start = pd.read_csv(file) * 1.0, time.process_time()
        found = {'estimates': estimate(sys.argv[1], rows), 'seconds': time.process_time() - start}
        file.with_suffix('.json').write_text(json.dumps(found))
