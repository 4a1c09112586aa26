"""Germination and vigour indices from a germination sheet.

GI = sum(seedlings new on day d / d), and VI = GI x seedling mass. A row is a dish, with a column of counts for each
day; a dish on one `day`, with its `count`; or one seed, with a `day` that is empty if it never germinated.
"""

import re
import unicodedata
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from seedcube.errors import SeedcubeError, listing
from seedcube.seeds.cells import name_key, read_sheet, to_numbers
from seedcube.seeds.seedset import SeedSet
from seedcube.seeds.sheet_keys import find_key

DAY_COUNTS = re.compile(r"(?:days?|d|第)?(\d{1,3})(?:st|nd|rd|th)?(?:days?|d|天|日)?")
DAY = re.compile(r"(germinat(ion|ed)(on)?)?days?((of|to)germinat(ion|e))?|发芽(天数|时间|日)|天数")
COUNT = re.compile(r"(n|no|number)?(of)?(new(ly)?)?(seeds?)?(count|germinated|seedlings)s?|n|number|(新增)?发芽(粒)?数")
MASS = re.compile(r"(?!.*(seed(?!ling)|kernel|grain|粒|种子)).*(mass|weight|质量|[鲜干苗]重).*")
SEEDLING = re.compile(r".*(seedling|shoot|fresh|苗|鲜).*")
TREATMENT = re.compile(r"(treatment|ag(e)?ing|处理|老化).*|label|class|grade|variety|lot|等级|品种")
NOTHING = {"", "-", "–", "—", "/", "na", "nan", "n/a", "none", "no", "never"}
SUMS = {"total", "totals", "sum", "mean", "average", "sd", "合计", "总计", "平均", "平均值"}
INDICES = ("GI", "VI")


@dataclass(frozen=True)
class Germination:
    path: Path
    sheet: pd.DataFrame  # the columns that name a row
    indices: pd.DataFrame  # GI and, given a mass, VI
    notes: tuple[str, ...] = ()

    @property
    def rows(self) -> pd.DataFrame:
        return self.sheet.join(self.indices)

    @property
    def treatment(self) -> str | None:
        return _heading(self.sheet, TREATMENT)

    def summary(self) -> pd.DataFrame:
        """Each index's minimum, maximum, mean and coefficient of variation, per treatment."""
        treatments = self.sheet[self.treatment] if self.treatment else "all"
        long = self.indices.assign(treatment=treatments).melt("treatment", var_name="index")
        groups = long.groupby(["index", "treatment"], sort=False)["value"]
        table = groups.agg(rows="count", minimum="min", maximum="max", mean="mean")
        return table.assign(cv=groups.std() / groups.mean()).reset_index()

    def join(self, seeds: SeedSet) -> tuple[Germination, SeedSet]:
        """The seeds with columns GI and VI: those of their own row or scan, or else their treatment's mean.

        The sheet comes back too, with the seeds' labels for treatments if it names none.
        """
        try:
            key = find_key(seeds.table, self.sheet, self.path, [self.treatment])
            of_seeds, of_rows = pd.Series(key.seeds), pd.Series(key.rows, self.sheet.index)
        except SeedcubeError:
            if self.treatment is None:
                raise
            of_seeds, of_rows = (
                each.map(_treatment_key) for each in (seeds.table["label"], self.sheet[self.treatment])
            )
        values = self.indices.groupby(of_rows).mean().reindex(of_seeds)
        sheet, notes = self.sheet, self.notes
        if self.treatment is None:
            labels = seeds.table["label"].groupby(of_seeds.to_numpy()).first()
            sheet = sheet.assign(label=of_rows.map(labels).fillna("no seed"))
        if unmatched := int(values["GI"].isna().sum()):
            notes += (f"{unmatched:,} of the {len(seeds):,} seeds have no row in {self.path.name}.",)
        joined = seeds.with_columns(**{name: values[name].to_numpy() for name in values})
        return replace(self, sheet=sheet, notes=notes), joined


def read_germination(path: Path | str, counts: str | None = None) -> Germination:
    """`counts` says whether columns of days hold `new` seedlings or `cumulative` totals, where that is not plain."""
    path = Path(path)
    if counts not in (None, "new", "cumulative"):
        raise SeedcubeError(f"germination_counts={counts} is unknown. Give new or cumulative.")
    sheet = read_sheet(path)
    sheet = _by_dish(sheet[~sheet.map(name_key).isin(SUMS).any(axis=1)], path)
    days = {name: int(match[1]) for name in sheet if (match := DAY_COUNTS.fullmatch(name_key(name)))}
    used = sorted(days, key=days.__getitem__)
    if days:
        index = _dish_index(sheet[used], np.array([days[name] for name in used]), counts, path)
    elif heading := _heading(sheet, DAY):
        used, day = [heading], _numbers(sheet[heading], path)
        index = np.divide(1, day, out=np.zeros(len(day)), where=day > 0)
    else:
        raise SeedcubeError(
            f"{path} has no days among its columns ({listing(sheet, 8)}). Head a column of counts with each day "
            "(day 1, day 2, ...), or give a row to each seed, with the day it germinated under `day`."
        )
    indices = pd.DataFrame({"GI": index}, sheet.index)
    masses = [name for name in sheet if MASS.fullmatch(name_key(name))]
    masses = [name for name in masses if SEEDLING.fullmatch(name_key(name))] or masses
    if len(masses) > 1:
        raise SeedcubeError(f"{path} has several columns of mass ({listing(masses)}). Keep the one that VI should use.")
    if masses:
        indices["VI"] = np.where(index > 0, index * _numbers(sheet[masses[0]], path), 0)
    notes = () if masses else (f"{path.name} has no column of seedling mass, so there is no vigour index.",)
    names = sheet.drop(columns=[*used, *masses, *(name for name in INDICES if name in sheet)])
    return Germination(path, names, indices, notes)


def _by_dish(sheet: pd.DataFrame, path: Path) -> pd.DataFrame:
    """With every row's treatment written out, and any rows of single days gathered into a column for each day."""
    sheet = sheet.copy()
    day, count, treatment = (_heading(sheet, pattern) for pattern in (DAY, COUNT, TREATMENT))
    if treatment is not None:  # a merged cell, or a name written once for its replicates
        written = sheet[treatment].mask(sheet[treatment] == "").ffill().fillna("")
        sheet[treatment] = written.groupby(written.map(_treatment_key)).transform("first")
    if day is None or count is None or not (to_numbers(sheet[count]) > 1).any():  # a single seed counts 0 or 1
        return sheet
    masses = [name for name in sheet if MASS.fullmatch(name_key(name))]
    names = [name for name in sheet if name not in (day, count, *masses)]
    cells = sheet.mask(sheet == "")
    dishes = cells[names].ffill().groupby(names, sort=False, dropna=False).ngroup() if names else 0
    days = _numbers(sheet[day], path)
    long = pd.DataFrame({"dish": dishes, "day": days, "count": sheet[count]})
    if len(bad := long[long.duplicated(["dish", "day"]) | (days % 1 != 0)]):
        raise SeedcubeError(f"In {path}, row {bad.index[0]}, the day is missing or repeated. Give a dish a row a day.")
    if len(long) > 1 and not long["dish"].duplicated().any():
        raise SeedcubeError(f"In {path}, no dish has two days. Keep only columns that name the dish: {listing(names)}.")
    wide = long.pivot(index="dish", columns="day", values="count").rename(columns="day {:.0f}".format)
    rows = cells[names].ffill().join(cells[masses]).groupby(long["dish"]).last().join(wide)
    return rows.fillna("").set_axis(long.index[~long["dish"].duplicated()])


def _treatment_key(name: str) -> str:
    """Equal for spellings of one treatment. Signs and decimal marks count: -20 is not 20, nor 1.5 h 15 h."""
    return re.sub(r"[\s_]+|\.$", "", unicodedata.normalize("NFKC", name).casefold())


def _heading(sheet: pd.DataFrame, pattern: re.Pattern[str]) -> str | None:
    return next((name for name in sheet if pattern.fullmatch(name_key(name))), None)


def _dish_index(cells: pd.DataFrame, days: NDArray[np.int_], counts: str | None, path: Path) -> NDArray[np.float64]:
    if len(set(days)) < len(days):
        raise SeedcubeError(f"{path} has two columns for one day: {listing(cells, 20)}. Keep one.")
    values = pd.DataFrame({name: _numbers(cells[name], path) for name in cells}, cells.index)
    if len(blank := cells.index[values.isna().all(axis=1)]):
        raise SeedcubeError(f"In {path}, row {blank[0]} has no counts. Write 0 if nothing germinated, or remove it.")
    steps = np.diff(values.ffill(axis=1).fillna(0), prepend=0)
    falling = (steps < 0).any(axis=1)
    if counts is None and len(days) > 1 and falling.mean() < 0.5:
        raise SeedcubeError(
            f"The counts in {path} seldom fall from day to day, so they may be running totals. "
            "Say which they are: germination_counts=cumulative or germination_counts=new."
        )
    if counts == "cumulative" and falling.any():
        raise SeedcubeError(f"In {path}, row {cells.index[falling][0]}, a running total falls. Check that row.")
    new = steps if counts == "cumulative" else values.fillna(0).to_numpy()
    if new[:, days == 0].any():
        raise SeedcubeError(f"{path} counts seedlings on day 0, and GI divides by the day. Number the days from 1.")
    return new @ (1 / np.maximum(days, 1))


def _numbers(column: pd.Series, path: Path) -> NDArray[np.float64]:
    """NaN where the cell says nothing."""
    values = to_numbers(column)
    if len(bad := column[~(np.isfinite(values) & (values >= 0)) & ~column.str.lower().isin(NOTHING)]):
        raise SeedcubeError(
            f"In {path}, row {bad.index[0]}, '{bad.iloc[0]}' under '{column.name}' is not a number of 0 or more. "
            "Mend it, or leave the cell empty."
        )
    return values
