"""The command's options, on the standard library alone so that ``--help`` answers at once."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from sdv_causal.cli.messages import PROGRAM, to_plain

_TABLE_ENDINGS = ('.csv', '.tsv', '.csv.gz', '.tsv.gz', '.parquet')
_GRAPH_ENDINGS = ('.dot', '.gv', '.txt', '.json', '.svg', '.png', '.pdf')


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f'{PROGRAM}: error: {to_plain(message)} (see {self.prog} --help)\n')


def _at_least(lowest: int) -> Callable[[str], int]:
    def read(text: str) -> int:
        if not text.isdecimal() or int(text) < lowest:
            raise argparse.ArgumentTypeError(f'{text!r} is not a whole number from {lowest}')
        return int(text)

    return read


def _ending_in(endings: tuple[str, ...]) -> Callable[[str], Path]:
    def read(text: str) -> Path:
        if not text.lower().endswith(endings):
            raise argparse.ArgumentTypeError(f'{text!r} must end in one of {" ".join(endings)}')
        return Path(text)

    return read


def _existing_file(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f'there is no file {text!r}')
    return Path(text)


def _assignment(text: str) -> str:
    if '=' not in text:
        raise argparse.ArgumentTypeError(f'{text!r} has no equals sign')
    return text


def _share(text: str) -> float:
    if not text.replace('.', '', 1).isdecimal() or not 0 < float(text) < 1:
        raise argparse.ArgumentTypeError(f'{text!r} is not between 0 and 1')
    return float(text)


def _add_table(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('file', type=_existing_file, metavar='FILE', help='a CSV or Parquet file')
    add = parser.add_argument_group('describing the table').add_argument
    add('--graph', help='a causal graph: a file, or text such as "age -> dose"')
    add('--metadata', type=_existing_file, metavar='JSON', help="SDV's; by default it is detected")
    add('--write-metadata', type=Path, metavar='JSON', help='save the metadata, for editing')
    add(
        '--sdtype',
        type=_assignment,
        action='append',
        default=[],
        metavar='COLUMN=TYPE',
        help='numerical, categorical, ordinal, boolean, datetime, id, or PII such as email',
    )
    add = parser.add_argument_group('reading a CSV, where its layout is in doubt').add_argument
    add('--separator', metavar='MARK', help=r'between cells; \t is a tab')
    add('--skip', type=_at_least(0), metavar='N', help='the number of lines above the header')
    add('--decimal', choices='.,', metavar='MARK', help='the decimal mark: . or ,')
    add('--thousands', metavar='MARK', help='the mark between groups of digits')
    add('--date-format', metavar='FORMAT', help='such as %%d/%%m/%%Y')
    add('--missing', action='append', default=[], metavar='TEXT', help='stands for no value')
    add('--encoding', choices=('utf-8', 'utf-16', 'latin-1'), default='utf-8')


def _add_subjects(parser: argparse.ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    add('--subject', metavar='COLUMN', help='says whom each row is about; by default it is sought')
    add(
        '--independent-rows',
        dest='subject',
        action='store_const',
        const=False,
        help='no two rows are about one subject',
    )
    parser.add_argument('--seed', type=_at_least(0), metavar='N', help='fixes the result')


def _add_synthesize(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add('--output', type=_ending_in(_TABLE_ENDINGS), help='the synthetic table: CSV or Parquet')
    add('--rows', type=_at_least(1), metavar='N', help='by default, as many as FILE has')
    add('--report', type=Path, metavar='HTML', help='a page on how far to trust the rows')
    add('--model', type=Path, metavar='ZIP', help='the fitted model, for the sample command')
    add('--exact-graph', action='store_true', help='add no edge, even if the data need it')
    add('--min-subjects', type=_at_least(1), metavar='N', help='withhold values that fewer hold')
    _add_subjects(parser)
    _add_table(parser)


def _add_sample(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add('file', type=_existing_file, metavar='ZIP', help='from synthesize --model, or export()')
    add('--output', type=_ending_in(_TABLE_ENDINGS), required=True, help='CSV or Parquet')
    add('--rows', type=_at_least(1), default=1000, metavar='N', help='by default, 1000')
    add(
        '--do',
        type=_assignment,
        action='append',
        default=[],
        metavar='COLUMN=VALUE',
        help='set a column, and let its effects respond',
    )
    add('--seed', type=_at_least(0), metavar='N', help='each seed gives other rows')
    add('--extrapolate', action='store_true', help='answer even where the data cannot')
    add(
        '--assume-unconfounded',
        action='store_true',
        help='no column outside the graph confounds two inside it',
    )


def _add_effect(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add('--treatment', required=True, metavar='COLUMN')
    add('--outcome', required=True, metavar='COLUMN')
    add(
        '--covariates',
        nargs='*',
        metavar='COLUMN',
        help='what to adjust for; by default what the graph asks for, or else every other column',
    )
    add('--treated-value', metavar='VALUE', help='the treated level, unless it is obvious')
    add('--outcome-value', metavar='VALUE', help='the level to count, unless it is obvious')
    add('--estimand', choices=('ATT', 'ATE', 'ATC'), default='ATT', help='by default, ATT')
    add('--scale', choices=('difference', 'ratio', 'odds_ratio'), default='difference')
    add('--level', type=_share, default=0.95, help='of the interval; by default, 0.95')
    add('--trim', action='store_true', help='drop rows that have no like in the other arm')
    add('--cluster', metavar='COLUMN', help='groups whose rows are not independent')
    add('--weight', metavar='COLUMN', help='survey weights')
    add('--instrument', metavar='COLUMN', help='moves the outcome only through the treatment')
    add('--event', metavar='COLUMN', help='whether it happened; the outcome is then a time')
    add('--time', type=float, help='with --event, when survival is compared')
    add('--report', type=Path, metavar='HTML', help="the study's page")
    _add_subjects(parser)
    _add_table(parser)


def _add_discover(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add('--output', type=_ending_in(_GRAPH_ENDINGS), help='DOT, JSON or a picture; or else stdout')
    add(
        '--tier',
        nargs='+',
        action='append',
        metavar='COLUMN',
        help='repeat it, earliest first: no edge points to an earlier tier',
    )
    add('--columns', nargs='+', metavar='COLUMN', help='by default, all but keys and PII')
    add('--max-parents', type=_at_least(0), metavar='N')
    _add_table(parser)


def build_parser() -> argparse.ArgumentParser:
    """Return the parser of every command."""
    parser = _Parser(prog=PROGRAM, description='Synthetic tables, effects and causal graphs.')
    commands: Any = parser.add_subparsers(dest='command', required=True, metavar='COMMAND')
    for name, add_options, purpose in (
        ('synthesize', _add_synthesize, 'Fit a table, and write a synthetic one.'),
        ('sample', _add_sample, 'Draw rows from a fitted model, perhaps under "what if".'),
        ('effect', _add_effect, "Estimate a treatment's effect, with its interval."),
        ('discover', _add_discover, 'Draft a causal graph, keeping the directed edges of --graph.'),
    ):
        command = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        add_options(command)
        command.add_argument('--overwrite', action='store_true', help='replace existing outputs')
        command.add_argument('--traceback', action='store_true', help='show where an error arose')
    return parser
