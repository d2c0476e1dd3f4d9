"""Ids, numbers and flags in their usual spellings."""

import math

import numpy as np
import polars as pl

Parsed = tuple[pl.Series, pl.Series | None]
"""The values, and what is wrong with each one that is null for a reason, if any is."""

_NULLS = ["", "null", "none", "nan", "na", "n/a", "#n/a", "<na>", "nat", "\\n"]
_BLANKS = " \t\r\n\x00\x1a\xa0\u2007\u200b\u202f\u3000"
_UNTIDY_ID = rf"^ | $|[^ -~]|^(?i-u:{'|'.join(map(pl.escape_regex, _NULLS))})$"
_FLAGS = {
    **dict.fromkeys(("true", "t", "yes", "y", "on", "wahr", "vrai"), "1"),
    **dict.fromkeys(("false", "f", "no", "n", "off", "falsch", "faux"), "0"),
}


def where(mask: pl.Series, problem: str) -> pl.Series | None:
    """Return the problem for the rows of `mask`, or None if there are none."""
    return pl.select(pl.when(mask).then(pl.lit(problem))).to_series() if mask.any() else None


def first_of(*problems: pl.Series | None) -> pl.Series | None:
    found = [problem for problem in problems if problem is not None]
    return pl.select(pl.coalesce(found)).to_series() if found else None


def blank(values: pl.Series, mask: pl.Series) -> pl.Series:
    """Return the values with null wherever `mask` is true."""
    if not mask.any():
        return values
    return pl.select(pl.when(mask).then(None).otherwise(values).alias(values.name)).to_series()


def trim(text: pl.Series) -> pl.Series:
    """Strip spaces, and turn the words for a missing value into null."""
    text = text.str.strip_chars(_BLANKS)
    return blank(text, text.str.to_lowercase().is_in(_NULLS))


def distinct_names(names: pl.Series) -> pl.Series:
    """Return each name once. For codes, a table is several times quicker than hashing."""
    names = names.drop_nulls()
    if not isinstance(names.dtype, pl.Categorical) or len(names) < 10_000:
        return names.unique()
    codes = np.flatnonzero(np.bincount(names.to_physical().to_numpy()))
    return pl.Series(codes, dtype=pl.UInt32).cat.to(names.dtype)


def parse_ids(raw: pl.Series, drop_point: bool = False) -> pl.Series:
    return parse_names(raw, drop_point, False, None)[0]


def parse_names(raw: pl.Series, drop_point: bool, coded: bool, longest: int | None) -> Parsed:
    """Keep names as written, but for spaces and Unicode forms that look the same.

    With `coded`, a Categorical column may stay one.
    """
    text = raw if raw.dtype == pl.Categorical and coded else raw.cast(pl.String)
    distinct = distinct_names(text).cast(pl.String)
    problem = None
    if longest and (distinct.str.len_chars() > longest).any():
        long = text.cast(pl.String).str.len_chars() > longest
        problem = where(long, f"is over the limit of {longest} characters for a name")
    return _tidy(text, distinct, drop_point or raw.dtype.is_float()), problem


def _tidy(text: pl.Series, distinct: pl.Series, drop_point: bool) -> pl.Series:
    if not (drop_point or distinct.str.contains(_UNTIDY_ID).any()):
        return text
    clean = trim(distinct).str.normalize("NFC").str.replace_all("\xa0", " ", literal=True)
    if drop_point:
        clean = clean.str.replace(r"^(\d+)[.,]0$", "${1}")
    changed = distinct.ne_missing(clean)
    if not changed.any():
        return text
    if clean.filter(changed).is_null().all():
        return blank(text, text.is_in(distinct.filter(changed).to_list()))
    return text.cast(pl.String).replace(distinct.filter(changed), clean.filter(changed))


def decimal_mark(sample: pl.Series) -> str | None:
    """Return the mark that most values show to be the decimal one: 12,5 does and 1,250 does not."""
    if sample.dtype != pl.String:
        return None
    shape = (
        r"(?:\d[{0}](?:\d\d?|\d{{4,}})"  # 12,5
        r"|(?:^|[^\d.,])(?:0|\d{{4,}})[{0}]\d+"  # 0,125
        r"|[{1}]\d{{3}}[{0}]\d+)\s*$"  # 1.000,125
    )
    points = sample.str.contains(shape.format(".", ",")).sum()
    commas = sample.str.contains(shape.format(",", ".")).sum()
    return "," if commas > points else "." if points else None


AMBIGUOUS = "has a mark that could be for decimals or for thousands"


def parse_numbers(raw: pl.Series, mark: str | None, small: bool = False) -> Parsed:
    """Read numbers whose decimal mark is `mark`, if known. `small` ones have no thousands."""
    if raw.dtype == pl.Int32 or (raw.dtype == pl.Float64 and math.isfinite(raw.sum())):
        return raw.cast(pl.Float64), None
    if isinstance(raw.dtype, pl.Duration):
        raw = raw.dt.total_microseconds() / 1e6
    if raw.dtype == pl.Float32 or not (raw.dtype.is_numeric() or raw.dtype == pl.Boolean):
        # By way of text, a 32-bit 53.3 stays 53.3.
        mark = mark if raw.dtype == pl.String else "."
        raw = raw.cast(pl.String)
    plain = raw
    if raw.dtype == pl.String and mark == ",":
        plain = blank(raw, raw.str.contains(".", literal=True)).str.replace(",", ".", literal=True)
    values, problem = plain.cast(pl.Float64, strict=False), None
    if raw.dtype == pl.String and values.null_count() > raw.null_count():
        odd = (values.is_null() & raw.is_not_null()).arg_true()
        mended, reasons = _untidy_numbers(raw.gather(odd), mark, small)
        values = values.scatter(odd, mended)
        if reasons is not None:
            problem = raw.clear(len(raw)).scatter(odd, reasons)
    if not raw.dtype.is_integer() and not values.is_finite().all():
        problem = first_of(problem, where(values.is_infinite(), "is not a finite number"))
        values = blank(values, ~values.is_finite())
    return values, problem


def grouped_by_point(raw: pl.Series) -> pl.Series | None:
    """Find numbers like 1.013."""
    if raw.dtype != pl.String:
        return None
    return where(raw.str.contains(r"^\s*[1-9]\d{0,2}\.\d{3}\s*$"), AMBIGUOUS)


def _untidy_numbers(raw: pl.Series, mark: str | None, small: bool) -> Parsed:
    text = trim(raw.str.normalize("NFKC")).str.replace("[\u2212\u2013]", "-")
    text = blank(text, text == "-").str.replace(r"\s*[%°]$", "")
    text = text.str.replace(r"^\(([\d.,]+)\)$|^([\d.,]+)-$", "-${1}${2}")
    grouped = r"^[-+]?[1-9]\d{{0,2}}(?:[{0}]\d{{3}})+(?:[{1}]\d+)?$"
    value = pl.col("text")
    plain = value.str.replace(",", ".", literal=True)
    groups = [(" '\u2019", ".,"), (".", ",") if mark == "," else (",", ".")]
    for thousands, decimals in [] if small else groups:
        bare = value.str.replace_all(f"[{thousands}]", "").str.replace(",", ".", literal=True)
        plain = (
            pl.when(value.str.contains(grouped.format(thousands, decimals)))
            .then(bare)
            .otherwise(plain)
        )
    values = text.to_frame("text").select(plain.cast(pl.Float64, strict=False)).to_series()
    problem = where(values.is_null() & text.is_not_null(), "is not a number")
    if mark is None and not small:
        problem = first_of(
            where(text.str.contains(r"^[-+]?[1-9]\d{0,2},\d{3}$"), AMBIGUOUS), problem
        )
    return values, problem


def parse_flags(raw: pl.Series) -> Parsed:
    if raw.dtype == pl.Int32 and {raw.min(), raw.max()} <= {0, 1, None}:
        return raw.cast(pl.Float64), None
    if (
        raw.dtype == pl.String
        and raw.cast(pl.Float64, strict=False).null_count() > raw.null_count()
    ):
        raw = trim(raw).str.to_lowercase().replace(_FLAGS)
    values, problem = parse_numbers(raw, ".", small=True)
    other = (values != 0) & (values != 1)
    if problem is not None:
        other = other | problem.is_not_null()
    return values, where(other, "is not true or false, 1 or 0")
