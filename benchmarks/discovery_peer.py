"""Run causal-learn's GES or BOSS on a saved array, in the peers' environment, and print JSON.

Usage: python discovery_peer.py ROWS.npy METHOD, where METHOD is boss or the name of GES's score
"""

import json
import sys
import time

import numpy as np
from causallearn.search.PermutationBased.BOSS import boss
from causallearn.search.ScoreBased.GES import ges

if __name__ == '__main__':
    rows = np.load(sys.argv[1])
    wall, cpu = time.perf_counter(), time.process_time()
    method = sys.argv[2]
    marks = (boss(rows, verbose=False) if method == 'boss' else ges(rows, method)['G']).graph
    seconds = {'wall': time.perf_counter() - wall, 'cpu': time.process_time() - cpu}
    # -1 is a tail, so an undirected edge is listed in both directions.
    print(json.dumps({**seconds, 'tails': np.argwhere(marks == -1).tolist()}))
