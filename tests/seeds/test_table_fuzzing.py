"""Damaged and hostile tables, read in a process whose time and memory are capped: only clear refusals come out."""

import io
import random
import subprocess
import sys
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from seedcube.errors import SeedcubeError
from seedcube.seeds.seedset import SeedSet
from seedcube.seeds.sheets import join_sheet
from seedcube.seeds.tables import read_table

CPU_SECONDS = 120
MEMORY = 3 << 30
TOKENS = [
    "",
    ",",
    ";",
    "\t",
    "\n",
    '"',
    " ",
    "\0",
    "-",
    ".",
    "e999",
    "nan",
    "950",
    "9" * 400,
    "scan",
    "label",
    "品种",
    "²",
    "٣",
]
SCANS = [f"tray_{row // 2}" for row in range(8)]


def samples():
    spectra = pd.DataFrame(np.random.default_rng(0).random((8, 12)).round(3), columns=map(str, range(950, 1010, 5)))
    names = pd.DataFrame({"variety": ["甲", "乙"] * 4, "scan": SCANS})
    table, sheet = names.join(spectra), names.assign(seed=[1, 2] * 4)
    workbook = io.BytesIO()
    table.to_excel(workbook, index=False)
    texts = [
        table.to_csv(index=False),
        table.to_csv(sep=";", decimal=","),
        table.T.to_csv(header=False),
        sheet.to_csv(),
    ]
    return texts, workbook.getvalue(), table.to_parquet()


def damaged(data, rng):
    for _ in range(rng.choice([1, 1, 2, 5, 20])):
        start = rng.randrange(min(len(data), rng.choice([80, 10**9])) + 1)
        stop = start + rng.choice([0, 1, 1, 5, 40, len(data) * (rng.random() < 0.2)])
        insert = rng.choice([*(token.encode() for token in TOKENS), rng.randbytes(2), data[start:stop] * 3])
        data = data[:start] + insert + data[stop:]
    return data


def with_sheet(workbook, change):
    repacked = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(workbook)) as old, zipfile.ZipFile(repacked, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if "worksheets/" in name else old.read(name))
    return repacked.getvalue()


def files(count, rng):
    texts, workbook, parquet = samples()
    for _ in range(count):
        yield ".csv", damaged(rng.choice(texts).encode(rng.choice(["utf-8", "utf-8", "gbk", "utf-16"])), rng)
    for _ in range(count // 8):
        yield ".csv", "".join(rng.choices([*TOKENS[:7] * 3, *TOKENS[8:], "1", "2", "3"], k=rng.randrange(60))).encode()
        yield ".xlsx", with_sheet(workbook, lambda xml: damaged(xml, rng))
        for suffix, data in ((".xlsx", workbook), (".parquet", parquet)):
            at = rng.randrange(len(data))
            yield suffix, data[:at] + rng.randbytes(1) + data[at + 1 :]
    for suffix in (".csv", ".xlsx", ".xls", ".ods", ".parquet"):
        yield from ((suffix, data) for data in (b"", rng.randbytes(3000), workbook, parquet))
    yield from ((".csv", text.encode()) for text in ("1" * 5_000_000, "," * 1_000_000, '"' + "a\n" * 500_000))
    yield ".csv", ("1" * 1900 + "x,\n").encode() * 100
    yield ".csv", (texts[0] + "\n" * 200_000 + "," * 40_000).encode()
    yield ".csv", (",".join(map(str, range(400, 20_000))) + "\n" + "1\n" * 500_000).encode()
    far = [
        b'<row r="1048576"><c r="XFD1048576"><v>1</v></c></row>',
        b"<row r='999999'><c t='n' r='XFD999999'><v>1</v></c></row>",
    ]
    for row in far:
        yield ".xlsx", with_sheet(workbook, lambda xml, row=row: xml.replace(b"</sheetData>", row + b"</sheetData>"))
    merges = b'</sheetData><mergeCells><mergeCell ref="A900:XFD1048576"/></mergeCells>'
    yield ".xlsx", with_sheet(workbook, lambda xml: xml.replace(b"</sheetData>", merges))


def fuzz(folder, count, seed):
    import resource

    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    warnings.simplefilter("error", RuntimeWarning)
    seeds = SeedSet.from_arrays(np.ones((8, 3)), groups=SCANS).with_columns(number=[1, 2] * 4)
    for number, (suffix, data) in enumerate(files(count, random.Random(seed))):
        path = folder / f"{number}{suffix}"
        path.write_bytes(data)
        print(path, flush=True)
        for read in (read_table, lambda path: join_sheet(seeds, path)):
            try:
                found = read(path)
            except SeedcubeError as error:
                assert path.name in str(error) and len(str(error)) < 3000
            else:
                assert np.isfinite(found.spectra[:, found.usable]).all() and (np.diff(found.wavelengths) > 0).all()
                assert found.table["seed_id"].is_unique and found.table.columns.is_unique
                assert found.spectra.shape == (len(found), len(found.wavelengths))
        path.unlink()


@pytest.mark.skipif(sys.platform != "linux", reason="needs resource limits")
def test_only_clear_refusals_come_out(tmp_path):
    result = subprocess.run([sys.executable, __file__, tmp_path, "160", "0"], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-200:] + result.stderr[-3000:]


if __name__ == "__main__":
    fuzz(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
