"""The default transformers. They pass missing values through, for the model to learn.

Files of format 1 name these classes and their attributes, so both must stay as they are.
"""

from datetime import date, datetime, tzinfo
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from pandas.tseries.api import guess_datetime_format
from rdt.transformers import (
    AnonymizedFaker,
    FloatFormatter,
    IndexGenerator,
    RegexGenerator,
    UnixTimestampEncoder,
)

from sdv_causal.single_table.table.date_styles import Style, find_style, find_zone, write_dates
from sdv_causal.tables import describe_distant_date, to_numbers

_MICROSECONDS = (86_400_000_000, 3_600_000_000, 60_000_000, 1_000_000, 1_000, 1)
_SINGLE_DIGITS = 7  # that a float32 holds
_DATE_EXAMPLES = 200


class NumberEncoder(FloatFormatter):
    """Numbers as floats. The model rounds and bounds them, so that children see final values.

    Stata, SPSS and Parquet files often hold single precision, where 71.3 is 71.30000305. The model
    is given the decimal that was meant, or it would find no resolution to keep.
    """

    _decimals: int | None = None

    def _fit(self, data: pd.Series) -> None:
        numbers = to_numbers(data, {})
        numbers = numbers[~np.isnan(numbers)]
        largest, self._decimals = np.abs(numbers).max(initial=0), None
        if not 0 < largest < 10**_SINGLE_DIGITS or (_to_single(numbers) != numbers).any():
            return
        for decimals in range(_SINGLE_DIGITS + 1 - int(np.ceil(np.log10(largest)))):
            rounded = numbers.round(decimals)
            if (_to_single(rounded) == numbers).all():
                self._decimals = None if (rounded == numbers).all() else decimals
                return

    def _transform(self, data: pd.Series) -> np.ndarray:
        numbers = to_numbers(data, {})
        if self._decimals is None:
            return numbers
        rounded = numbers.round(self._decimals)
        return np.where(_to_single(rounded) == numbers, rounded, numbers)

    def _reverse_transform(self, data: pd.Series) -> pd.Series:
        return data if self._decimals is None else _to_single(data)


def _to_single(numbers: Any) -> Any:
    with np.errstate(over='ignore'):
        return numbers.astype('float32').astype('float64')


class TimestampEncoder(UnixTimestampEncoder):
    """Dates as nanoseconds on the local clock, so that midnight stays midnight in every season."""

    datetime_format: str | None
    _zone: tzinfo | None = None
    _style: Style = {}

    def _fit(self, data: pd.Series) -> None:
        present = data.dropna()
        first = present.iloc[0] if len(present) else None
        self._is_text = first is not None and not isinstance(first, date | np.datetime64)
        self._is_day = isinstance(first, date) and not isinstance(first, datetime)
        if self._is_text and self.datetime_format is None:
            self.datetime_format = guess_datetime_format(str(first))
        self._zone = self._find_first_zone(data)
        examples = present.iloc[:: 1 + len(present) // _DATE_EXAMPLES]
        if self._zone is not None and examples.dtype.kind != 'M':
            written = self._get_pandas_datetime_format() if self._is_text else None
            stamps = [pd.to_datetime(cell, format=written, errors='coerce') for cell in examples]
            zoned = [stamp for stamp in stamps if stamp.tzinfo]
            self._zone = find_zone(zoned) if zoned else self._zone
        ticks = self._to_local(present).astype('int64')
        self._tick = next(tick for tick in _MICROSECONDS if not (ticks % tick).any())
        if isinstance(first, str) and self.datetime_format:
            stamps = pd.DatetimeIndex(self._localise(self._to_local(examples)))
            self._style = find_style(stamps, self.datetime_format, examples.tolist())

    def _parse(self, data: pd.Series, utc: bool = False) -> pd.Series:
        if data.dtype.kind in 'iuf':
            data = data.astype('Int64').astype('string')
        elif isinstance(data.dtype, pd.ArrowDtype | pd.CategoricalDtype):
            data = data.astype(object).where(data.notna(), None)
        written = self._get_pandas_datetime_format() if infer_dtype(data) == 'string' else None
        try:
            return pd.to_datetime(data, format=written or 'ISO8601', utc=utc)
        except pd.errors.OutOfBoundsDatetime as error:
            raise ValueError(describe_distant_date(data.name)) from error
        except (TypeError, ValueError):
            pass
        try:
            # Unlike other spellings, this one cannot be misread.
            return pd.to_datetime(data, format='ISO8601', utc=utc)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f'Column {data.name!r} holds a value that is not a date in the format'
                f' {self.datetime_format or "%Y-%m-%d"!r}. Correct it, set it to missing, or give'
                " the column's datetime_format with metadata.update_column."
            ) from error

    def _find_first_zone(self, data: pd.Series) -> tzinfo | None:
        """A column with no value can still have a zone, in its dtype."""
        return self._parse(data.dropna()[:1]).dt.tz

    def _to_local(self, data: pd.Series) -> pd.Series:
        is_zoned = self._find_first_zone(data) is not None
        stamps = self._parse(data, utc=is_zoned)
        if is_zoned:
            stamps = stamps.dt.tz_convert(self._zone).dt.tz_localize(None)
        return stamps.dt.as_unit('us')

    def _transform(self, data: pd.Series) -> np.ndarray:
        stamps = self._to_local(data)
        return np.where(stamps.isna(), np.nan, stamps.to_numpy().astype('int64') * 1000.0)

    def _reverse_transform(self, data: pd.Series) -> pd.Series:
        ticks = (data.fillna(0) / (1000 * self._tick)).round().astype('int64') * self._tick
        return self._write(ticks.astype('datetime64[us]').where(data.notna()))

    def restyle(self, data: pd.Series) -> pd.Series:
        """Return dates, however they are spelt, as the training data wrote them."""
        return self._write(self._to_local(data))

    def _localise(self, local: pd.Series) -> pd.Series:
        if self._zone is None:
            return local
        summer = np.ones(len(local), dtype=bool)
        return local.dt.tz_localize(self._zone, ambiguous=summer, nonexistent='shift_forward')

    def _write(self, local: pd.Series) -> pd.Series:
        stamps = self._localise(local)
        if self._is_text:
            # Writing is slow, and dates repeat.
            codes, distinct = pd.factorize(stamps)
            texts = write_dates(distinct, self.datetime_format or '%Y-%m-%d %H:%M:%S', self._style)
            return pd.Series(np.array([*texts, np.nan], dtype=object)[codes], index=local.index)
        return stamps.dt.date if self._is_day else stamps


def is_custom(transformer: Any) -> bool:
    """Whether a transformer holds what it learnt from the rows in a form that we do not know."""
    known = NumberEncoder, TimestampEncoder, AnonymizedFaker, IndexGenerator, RegexGenerator
    return transformer is not None and type(transformer) not in known
