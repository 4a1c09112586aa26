"""What the columns beside the spectra mean: which holds the label, the scan, the group and the seed's name."""

import re
import unicodedata
from collections import Counter
from pathlib import Path

import pandas as pd

from seedcube.errors import SeedcubeError, listing
from seedcube.seeds.cells import find_column, is_number, name_key

# All of these match a heading's `name_key`.
SCAN = re.compile(r"scan(id|name|no|number|file)?|扫描")
SOURCE = re.compile(r"(file|image|photo|cube|tray|plate|capture)(id|name|no|number)?|path|文件名?|图像|托盘")
SEED_ID = re.compile(r"seedid")
SAMPLE = re.compile(r"id|name|(sample|spectrum|specimen)s?(id|name|no|number|code)?|样[品本](编号|名称?|号)?|编号")
SEED_NUMBER = re.compile(r"(seed|kernel|grain)(id|no|nr|num|number|index)?|no|nr|number|index|序号|种子(编号|号)?")
ROW, COLUMN = re.compile(r"row|行"), re.compile(r"col(umn)?|列")
LABEL = re.compile(r"label|class(name|label)?|target|标签|类别")
TRAIT = re.compile(
    r"(variety|cultivar|species|genotype|origin|provenance|grade|vigou?r|category|type)(name|code|id)?|品种|产地|等级|活力"
)
BOOKKEEPING = re.compile(
    r"flags|notes?|comments?|remarks?|operator|user|instrument|date|day|time(stamp)?|rep(licate|etition)?|备注|日期"
)
DATE = re.compile(r"\d{1,4}[-/.年]\d{1,2}[-/.月]\d{1,4}日?([T ].*)?|\d{1,2}[ -][A-Za-z]{3,9}[ -]\d{2,4}")
MISSING = {"n/a", "#n/a", "nan", "null", "<na>", "-", "?"}
RESERVED = ["seed_id", "scan", "label", "group", "flags"]


def column_like(columns: pd.DataFrame, *patterns: re.Pattern[str]) -> str | None:
    """The first column with anything in it whose heading fits a pattern, trying the patterns in order."""
    fitting = (name for pattern in patterns for name in columns if pattern.fullmatch(name_key(name)))
    return next((name for name in fitting if (columns[name] != "").any()), None)


def label_column(columns: pd.DataFrame, label: str | None, path: Path, taken: list[str | None]) -> str:
    """The column that `label` names or, without it, the only one that can be meant."""
    if label is not None:
        return find_column(columns, label, "label", path)
    candidates = label_candidates(columns, taken)
    if len(candidates) == 1:
        return candidates[0]
    if candidates:
        raise SeedcubeError(f"In {path}, the label could be {listing(candidates, 10)}. Say which with label=NAME.")
    others = f" Its other columns are {listing(columns, 10)}." if len(columns.columns) else ""
    raise SeedcubeError(f"{path} has no column of labels.{others} Name one with label=NAME, or give labels=SHEET.")


def label_candidates(columns: pd.DataFrame, taken: list[str | None]) -> list[str]:
    free = columns[[name for name in columns if name not in taken and (columns[name] != "").any()]]
    candidates = [name for name in free if LABEL.fullmatch(name_key(name))]
    if not candidates:
        candidates = [name for name in free if TRAIT.fullmatch(name_key(name)) or _holds_classes(free[name], name)]
        candidates = [name for name in candidates if free[name].nunique() > 1] or candidates
        candidates = [name for name in candidates if not _is_serial(free[name], name)] or candidates
        in_words = [name for name in candidates if not all(map(is_number, free[name].unique()))]
        if len(in_words) == 1 and len(free[candidates].drop_duplicates()) == free[candidates].nunique().min():
            candidates = in_words  # the others are its codes
    return candidates


def _holds_classes(column: pd.Series, name: str) -> bool:
    key = name_key(name)
    if any(pattern.fullmatch(key) for pattern in (SCAN, SOURCE, SEED_ID, SEED_NUMBER, ROW, COLUMN, BOOKKEEPING)):
        return False
    filled = column[column != ""]
    values = filled.unique()
    # A short sheet may give each of its scans another class.
    repeats = len(values) <= len(filled) / 3 if SAMPLE.fullmatch(key) else len(values) <= max(len(filled) / 1.5, 30)
    words = sum(not (is_number(value) or DATE.fullmatch(value) or value.lower() in MISSING) for value in values[:200])
    return repeats and len(filled) >= len(column) / 4 and words > min(len(values), 200) / 2


def _is_serial(column: pd.Series, name: str) -> bool:
    return column.is_unique and not TRAIT.fullmatch(name_key(name))


def tidy_names(column: pd.Series, what: str, notes: list[str]) -> pd.Series:
    """One spelling for names that differ only in spacing or letter case.

    Names of up to two letters keep their case, because AA, Aa and aa are three genotypes.
    """
    counts = Counter(column.value_counts(sort=False).to_dict())
    usual: dict[str, str] = {}
    spelling = {}
    for name, _ in counts.most_common():
        tidy = re.sub(r"^(\d+)\.0$", r"\1", " ".join(unicodedata.normalize("NFC", name).split()))
        key = tidy.casefold() if len(tidy) > 2 or not tidy.isalpha() else tidy
        spelling[name] = "" if key in MISSING else usual.setdefault(key, tidy)
    if merged := [f"'{old}' as '{new}'" for old, new in spelling.items() if old != new and old.lower() == new.lower()]:
        notes.append(f"Some {what} differ only in letter case, and were read as one: {listing(merged)}.")
    return column if all(old == new for old, new in spelling.items()) else column.map(spelling).astype(str)


def carried(columns: pd.DataFrame, taken: list[str], origin: str) -> pd.DataFrame:
    """The columns to keep beside the seeds' own, renamed where a name is in use."""
    renamed = columns.rename(columns={name: f"{name} ({origin})" for name in columns if name in taken})
    return renamed[[name for name in dict.fromkeys(renamed) if name not in taken]]
