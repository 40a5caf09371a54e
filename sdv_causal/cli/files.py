"""Tables to and from files. DuckDB reads them, and writes Parquet."""

import glob
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pandas as pd

# A spreadsheet runs a cell that begins so.
_FORMULA = re.compile(r'\s*[=+\-@]|[\t\r]')


@contextmanager
def open_duckdb(path: Path) -> Iterator[duckdb.DuckDBPyConnection]:
    """Yield a connection that fetches no extension, and whose errors name ``path``."""
    config = {'autoinstall_known_extensions': 'false', 'temp_directory': ''}
    try:
        with duckdb.connect(config=config) as connection:  # type: ignore[arg-type]
            connection.execute('SET enable_progress_bar = false')
            yield connection
    except duckdb.Error as error:
        raise ValueError(f'{path.name}: {str(error).splitlines()[0]}') from error


def to_pattern(path: Path) -> str:
    """Return a path as DuckDB takes it: it would expand brackets and stars, and fetch a URL."""
    return glob.escape(str(path.absolute()))


def is_parquet(path: Path) -> bool:
    """Return whether the file is Parquet, whatever its name."""
    with path.open('rb') as file:
        return file.read(4) == b'PAR1'


def read_parquet(path: Path) -> pd.DataFrame:
    """Return a Parquet file's table, without an index that pandas may have stored."""
    with open_duckdb(path) as connection:
        frame = connection.read_parquet(to_pattern(path), hive_partitioning=False).df()
    return frame.loc[:, ~frame.columns.str.fullmatch(r'__index_level_\d+__')]


def _keep_as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def write_table(frame: pd.DataFrame, path: Path) -> None:
    """Write Parquet as it is, or a CSV in which no text can run as a formula."""
    if path.suffix.lower() == '.parquet':
        with open_duckdb(path) as connection:
            connection.from_df(frame).write_parquet(str(path))
        return
    texts = frame.select_dtypes(['object', 'string', 'category'])
    guarded = frame.copy(deep=False)
    for name, cells in texts.items():
        if any(_keep_as_text(cell) is not cell for cell in cells.unique()):
            guarded[name] = cells.astype(object).map(_keep_as_text)
    guarded.to_csv(
        path,
        sep='\t' if path.name.lower().removesuffix('.gz').endswith('.tsv') else ',',
        header=[_keep_as_text(str(name)) for name in frame],
        index=False,
        # The csv module quotes a bare carriage return only if lines end with one.
        lineterminator='\r\n',
    )
