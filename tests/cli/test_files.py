"""Tables come in as people save them, and go out safe for a spreadsheet."""

import csv

import numpy as np
import pandas as pd
import pytest

from sdv_causal.cli.arguments import build_parser
from sdv_causal.cli.describing import load_table
from sdv_causal.cli.files import read_parquet, write_table

TABLE = pd.DataFrame(
    {
        'code': ['007', '012', '007'],
        'kg': [71.5, np.nan, 1080.25],
        'seen': ['31.01.2020', '01.02.2020', '02.02.2020'],
        'land': ['NA', 'Côte', 'no'],
    }
)
PLAIN = TABLE.to_csv(index=False)
GERMAN = TABLE.to_csv(index=False, sep=';', decimal=',')


@pytest.fixture
def read(tmp_path):
    def read(text, *options, encoding='utf-8'):
        (tmp_path / 'table1.csv').write_text('other,file\n1,2\n')
        path = tmp_path / 'table[1].csv'
        path.write_text(text, encoding=encoding, newline='')
        return load_table(build_parser().parse_args(['discover', str(path), *options]))

    return read


@pytest.mark.parametrize(
    ('text', 'options', 'encoding'),
    [
        (GERMAN.replace('\n', '\r\n'), [], 'utf-8-sig'),
        (f'Visits, 2020\n\n{GERMAN}\n;;;\n', [], 'utf-8'),
        (f'Visits;;;\n;;;\n{GERMAN};;;\n', [], 'utf-8'),
        (TABLE.to_csv(na_rep='NA'), [], 'utf-8'),
        (PLAIN.replace('\n', ',\n'), [], 'utf-8'),
        (TABLE.to_csv(index=False, sep='\t'), ['--encoding', 'utf-16'], 'utf-16'),
        (PLAIN, ['--encoding', 'latin-1'], 'cp1252'),
        (TABLE.to_csv(index=False, na_rep='?'), ['--missing', '?'], 'utf-8'),
        (GERMAN.replace('1080', '1.080'), ['--thousands', '.'], 'utf-8'),
    ],
)
def test_each_way_of_saving_gives_the_same_table(read, text, options, encoding):
    table = read(text, *options, encoding=encoding)
    pd.testing.assert_frame_equal(table.frame, TABLE)
    assert table.metadata.tables[table.name].columns['seen']['datetime_format'] == '%d.%m.%Y'


def test_decimal_commas_are_not_taken_for_separators(read):
    assert read('a;b\n' + '1,5;2,5\n' * 9).frame.iloc[0].to_dict() == {'a': 1.5, 'b': 2.5}


MANY = ''.join(f'x,{number}.5\n' for number in range(40))


@pytest.mark.parametrize(
    ('text', 'message', 'options'),
    [
        ('a,b\n1,01/02/2020\n2,03/04/2020\n', 'Pass --date-format', ['--date-format', '%m/%d/%Y']),
        ('a,b\nx,"1,234"\ny,999\n', 'decimals or thousands', ['--thousands', ',']),
        ('a;b\nx;1.234\ny;2.500\n', 'decimals or thousands', ['--decimal', '.']),
        (f'a,b\n{MANY}x,?\n', "text such as '\\?'.*--missing", ['--missing', '?']),
        (f'a,b\n{MANY}x,?\n', '--sdtype b=categorical', ['--sdtype', 'b=categorical']),
        (MANY, 'seems to have no header', ['--skip', '0']),
        (f'a,b\n{MANY}x,1,2\n{MANY}', 'Line 42 of .* does not fit the header', None),
        (f'a,b\n{MANY}x,1,2\n', 'Line 42 of .* does not fit the header', None),
        (f'a,b\nx,"1\n{MANY}', 'quotes are closed', None),
        ('', 'has no rows', None),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else '',
)
def test_doubt_is_named_with_the_option_that_settles_it(read, text, message, options):
    with pytest.raises(ValueError, match=message):
        read(text)
    if options:
        assert len(read(text, *options).frame) == text.count('\n') - 1


def test_text_stays_text_in_a_csv_and_parquet_stays_as_it_is(tmp_path):
    texts = ['=1+1', '+1', '-a', '@x', ' =1', 'a\rb', 'a-b']
    frame = pd.DataFrame({'=name': texts, 'level': pd.Categorical(texts), 'number': -1.5})
    write_table(frame, tmp_path / 'out.csv')
    with open(tmp_path / 'out.csv', newline='') as file:
        header, *rows = csv.reader(file)
    guarded = ["'=1+1", "'+1", "'-a", "'@x", "' =1", 'a\rb', 'a-b']
    assert header == ["'=name", 'level', 'number']
    assert rows == [[text, text, '-1.5'] for text in guarded]
    write_table(frame, tmp_path / 'out.parquet')
    assert read_parquet(tmp_path / 'out.parquet').to_dict() == frame.to_dict()
