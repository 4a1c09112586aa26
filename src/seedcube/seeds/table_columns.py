"""What the columns beside the spectra mean: which holds the label, the scan, the group and the seed's name."""

import re
import unicodedata
from collections import Counter
from pathlib import Path

import pandas as pd

from seedcube.errors import SeedcubeError, listing
from seedcube.seeds.cells import find_column, is_number, name_key

# All of these match a heading's `name_key`.
NAME_OR_NUMBER = "(id|name|no|nr|num|number|code|名称?|[编序代]?号)?"
SCAN = re.compile(f"(scan(file)?|扫描(文件)?){NAME_OR_NUMBER}")
SOURCE = re.compile(
    f"(file|image|photo|cube|tray|plate|capture|(图像|数据|光谱)?文件夹?|图[像片]|托?盘){NAME_OR_NUMBER}|(file)?path|路径"
)
SEED_ID = re.compile(r"seedid")
SAMPLE = re.compile(f"id|name|编号|名称|((sample|spectrum|specimen)s?|样[品本]){NAME_OR_NUMBER}")
SEED_NUMBER = re.compile(
    "(seed|kernel|grain|种子|[籽单]?粒)(id|no|nr|num|number|index|[编序]?号)?|no|nr|number|index|序号"
)
ROW, COLUMN = (re.compile(f"({word}){NAME_OR_NUMBER}") for word in ("row|行", "col|column|列"))
LABEL = re.compile(r"label|class(name|label)?|target|标签|类别")
TRAIT = re.compile(
    "(variety|cultivar|species|genotype|origin|provenance|grade|vigou?r|category|type|品种|品系|产地|(活力)?等级|活力)"
    + NAME_OR_NUMBER
)
BOOKKEEPING = re.compile(
    "flags|notes?|comments?|remarks?|operator|user|instrument|date|day|time(stamp)?|rep(licate|etition)?"
    "|备注|说明|.*日期|.*时间|(操作|记录|实验|采集|测定)(人员?|员|者)|仪器|重复"
)
DATE = re.compile(r"\d{1,4}[-/.年]\d{1,2}[-/.月]\d{1,4}日?([T ].*)?|\d{1,2}[ -][A-Za-z]{3,9}[ -]\d{2,4}")
MISSING = {"n/a", "#n/a", "#ref!", "#value!", "nan", "null", "<na>", "-", "—", "/", "?"}
RESERVED = ["seed_id", "scan", "label", "group", "flags"]


def heading_fits(name: str, *patterns: re.Pattern[str]) -> bool:
    """Whether a heading fits a pattern, or either half of one in two languages does, as in '品种 (variety)'."""
    halves = re.split(r"[(（/]|(?<=[\u4e00-\u9fff])\s*(?=[A-Za-z]{3})", name, maxsplit=1)
    keys = [name_key(text) for text in (name, *(halves if not name.isascii() else ()))]
    return any(pattern.fullmatch(key) for pattern in patterns for key in keys)


def column_like(columns: pd.DataFrame, *patterns: re.Pattern[str]) -> str | None:
    """The first column with anything in it whose heading fits a pattern, trying the patterns in order."""
    fitting = (name for pattern in patterns for name in columns if heading_fits(name, pattern))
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
    candidates = [name for name in free if heading_fits(name, LABEL)]
    if not candidates:
        candidates = [name for name in free if heading_fits(name, TRAIT) or _holds_classes(free[name], name)]
        candidates = [name for name in candidates if free[name].nunique() > 1] or candidates
        candidates = [name for name in candidates if not _is_serial(free[name], name)] or candidates
        in_words = [name for name in candidates if not all(map(is_number, free[name].unique()))]
        if len(in_words) == 1 and len(free[candidates].drop_duplicates()) == free[candidates].nunique().min():
            candidates = in_words  # the others are its codes
    return candidates


def _holds_classes(column: pd.Series, name: str) -> bool:
    if heading_fits(name, SCAN, SOURCE, SEED_ID, SEED_NUMBER, ROW, COLUMN, BOOKKEEPING):
        return False
    filled = column[column != ""]
    values = filled.unique()
    # A short sheet may give each of its scans another class.
    repeats = (
        len(values) <= len(filled) / 3 if heading_fits(name, SAMPLE) else len(values) <= max(len(filled) / 1.5, 30)
    )
    words = sum(not (is_number(value) or DATE.fullmatch(value) or value.lower() in MISSING) for value in values[:200])
    return repeats and len(filled) >= len(column) / 4 and words > min(len(values), 200) / 2


def _is_serial(column: pd.Series, name: str) -> bool:
    return column.is_unique and not heading_fits(name, TRAIT)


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
