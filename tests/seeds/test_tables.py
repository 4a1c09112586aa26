import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seedcube.errors import SeedcubeError
from seedcube.seeds import table_files
from seedcube.seeds.tables import read_table

NM = np.arange(950, 1010, 5)
VALUES = (np.random.default_rng(0).uniform(0.2, 0.3, (12, 1)) + np.linspace(0, 0.2, 12)).round(4)
LABELS = ["郑单958", "先玉335", "京科968"] * 4
SCANS = [f"tray_{row // 2 + 1}" for row in range(12)]


def frame(headings=NM, **columns):
    return pd.DataFrame(columns or {"variety": LABELS, "scan": SCANS}).join(pd.DataFrame(VALUES, columns=headings))


def csv(table=None, **options):
    return (frame() if table is None else table).to_csv(**{"index": False} | options)


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", **options):
        (tmp_path / "spectra.csv").write_bytes(text.encode(encoding))
        return read_table(tmp_path / "spectra.csv", **options)

    return read


def assert_right(seeds, wavelengths=NM, unit="nm", labels=LABELS):
    assert seeds.spectra == pytest.approx(VALUES, abs=1e-6)
    assert seeds.wavelengths == pytest.approx(wavelengths) and seeds.unit == unit
    assert seeds.labels.tolist() == labels


def with_cell(row, column, text):
    rows = [line.split(",") for line in csv().splitlines()]
    rows[row - 1][ord(column) - ord("A")] = text
    return "\n".join(map(",".join, rows))


SAVED = {
    "plain": csv(),
    "semicolons and decimal commas": csv(sep=";", decimal=","),
    "tabs and decimal commas": csv(sep="\t", decimal=","),
    "quoted decimal commas": csv(decimal=","),
    "declared separator": "sep=;\n" + csv(sep=";"),
    "spaces": csv(sep=" "),
    "padding": csv().replace(",", " , "),
    "old Mac lines": csv().replace("\n", "\r"),
    "title rows": "Maize 2024\nInstrument:,FX17\nBands,12\n\n" + csv(),
    "title rows, padded by Excel": "Maize 2024" + "," * 13 + "\n" + "," * 13 + "\n" + csv(),
    "comments": "# exported 2024-03-01, 12 samples, 950-1005 nm\n" + csv(sep=";", decimal=","),
    "empty rows": csv().replace("\n", "\n,,,\n\n"),
    "trailing separators": csv().replace("\n", ",,\n"),
    "row numbers": csv(index=True),
    "two files joined": csv(frame()[:5]) + csv(frame()[5:]),
    "a row of units": csv().replace("\n", "\n,," + "nm," * 11 + "nm\n", 1),
    "a row of means": csv() + "Mean,," + ",".join(map(str, VALUES.mean(0))),
    "a remark below": csv() + "\nMeasured by the seed lab\n",
    "labels last": csv(frame().iloc[:, [*range(2, 14), 0, 1]]),
    "descending": csv(frame().iloc[:, ::-1]),
    "shuffled bands": csv(frame().iloc[:, [0, 1, 7, 3, 12, 5, 6, 2, 8, 13, 10, 11, 4, 9]]),
    "exponents": csv(float_format="%.5E"),
    "percent signs": csv(float_format=lambda value: f"{value:.2%}"),
    "other numbers": csv(frame().assign(moisture=12.5, year=2024, code=[1, 2, 3] * 4, PC1=0.1, PC2=0.2, PC3=0.3)),
    "a year as a heading": csv(frame().assign(**{"2024": 7})),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_table_as_people_save_it(read, name):
    seeds = read(SAVED[name])
    assert_right(seeds)
    assert seeds.groups.tolist() == SCANS


@pytest.mark.parametrize("encoding", ["utf-8-sig", "gbk", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("heading", ["variety", "品种"])
def test_encodings(read, encoding, heading):
    assert_right(read(csv(frame(**{heading: LABELS}), sep="\t"), encoding))


@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        (["Müller", "Léa", "Größe"], "cp1252"),
        (["Côte", "Brest", "Lyon"], "cp1252"),
        (["Córdoba", "Málaga", "Jaén"], "cp1252"),
        (["Veë Bîfô-Miçbôbô", "Bé", "x"], "utf-8"),
        (["25 °C", "30 °C", "µm"], "utf-8"),
        (["高", "中", "低"], "gbk"),
        (["山东", "河南", "河北"], "gbk"),
        (["陇亚10号", "定亚23号", "张亚2号"], "gbk"),
    ],
)
def test_few_words_settle_the_encoding(read, names, encoding):
    assert_right(read(csv(frame(origin=names * 4)), encoding), labels=names * 4)


@pytest.mark.parametrize("shift", range(3))
def test_a_long_chinese_table_is_utf8_wherever_its_sample_ends(read, shift):
    name = "郑单" * 60
    rows = "".join(f"{name}{row % 2},0.1,0.2,0.3,0.4,0.{row + 1}\n" for row in range(800))
    assert set(read(f"variety{' ' * shift},900,910,920,930,940\n{rows}").labels) == {f"{name}0", f"{name}1"}


@pytest.mark.parametrize(
    "form",
    [
        "{} nm",
        "{}nm",
        "X{}",
        "X{}.0",
        "nm_{}",
        "R{}",
        "wl_{}",
        "{}.00",
        "{},0",
        "Reflectance ({} nm)",
        "波长{}nm",
        "{}纳米",
    ],
)
def test_headings(read, form):
    assert_right(read(csv(frame([form.format(nm) for nm in NM]))))


@pytest.mark.parametrize(
    ("headings", "wavelengths", "unit"),
    [
        (NM / 1000, NM, "nm"),
        ([f"{nm / 1000} µm" for nm in NM], NM, "nm"),
        ([f"{nm:,}" for nm in NM], NM, "nm"),
        ([f"band_{band}" for band in range(1, 13)], range(1, 13), "band"),
        (range(12), range(12), "band"),
        (NM * 8, NM * 8, "cm-1"),
        ([f"{nm} cm-1" for nm in NM], NM, "cm-1"),
        ([f"Band {band} ({nm} nm)" for band, nm in enumerate(NM, 1)], NM, "nm"),
        ([f"b{band}_{nm}.5" for band, nm in enumerate(NM, 1)], NM + 0.5, "nm"),
    ],
)
def test_units(read, headings, wavelengths, unit):
    assert_right(read(csv(frame(headings))), list(wavelengths), unit)


@pytest.mark.parametrize("corner", ["Wavelength", "nm", "波长(nm)", ""])
@pytest.mark.parametrize("title", ["", "Maize 2024\n\n"])
def test_spectra_in_columns(read, corner, title):
    table = pd.DataFrame(VALUES.T, pd.Index(NM, name=corner), LABELS)
    assert_right(read(title + table.to_csv(sep=";", decimal=",")))


def test_spectra_in_columns_under_several_rows_of_names(read):
    text = csv(frame().T, index=True, header=False)
    seeds = read(text)
    assert_right(seeds)
    assert seeds.groups.tolist() == SCANS


def test_excel_and_parquet(tmp_path):
    with pd.ExcelWriter(tmp_path / "光谱.XLSX", engine="openpyxl") as book:
        pd.DataFrame([["Measured in March"]]).to_excel(book, sheet_name="说明", index=False, header=False)
        frame().to_excel(book, sheet_name="数据", index=False, startrow=2, startcol=1)
    frame(NM.astype(str)).to_parquet(tmp_path / "spectra.parquet")
    for name in ("光谱.XLSX", "spectra.parquet"):
        assert_right(read_table(tmp_path / name))


@pytest.mark.parametrize("cell", ["", "n/a", "NaN", "inf", "#DIV/0!", "0.2x", "1e99"])
@pytest.mark.parametrize(("row", "column"), [(2, "C"), (7, "F"), (13, "N")])
def test_a_gap_is_reported_by_row_and_column(read, cell, row, column):
    with pytest.raises(SeedcubeError, match=f"row {row}, column {column}"):
        read(with_cell(row, column, cell))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (with_cell(1, "E", "955"), "955 is in column D and in column E"),
        (csv(frame(NM + 0.5)).replace("960.5", "955.5"), "955.5 is in column D and in column E"),
        (with_cell(5, "F", "0,25"), "row 5 has more cells"),
        (csv()[:-30], "row 13, column"),
        (csv(frame(variety=LABELS, seed_id=[*range(11), 3])), "rows 5, 13"),
        (csv(frame(variety=LABELS, origin=["north", "south"] * 6)), "variety, origin. Say which with label="),
        (csv(frame(scan=SCANS)), "no column of labels"),
        (csv(header=False), "no row or column of wavelengths"),
        (csv(frame()[:0]), "no spectra"),
        ("", "is empty"),
        ("a," * 60_000, "too large"),
    ],
    ids=lambda value: value if len(value) < 50 else "",
)
def test_refusals_name_the_cause(read, text, message):
    with pytest.raises(SeedcubeError, match=message):
        read(text)


def test_copies_are_reported(read):
    assert "row 14 = row 4" in read(csv(pd.concat([frame(), frame()[2:3]]))).notes[0]


def test_an_empty_band_is_marked(read):
    table = frame()
    table[960] = np.nan
    assert read(csv(table)).usable.tolist() == [nm != 960 for nm in NM]


def test_named_columns_in_any_letter_case(read):
    text = csv(frame(**{"Variety": LABELS, "Origin:": ["a", "b"] * 6, "Batch No": SCANS}))
    seeds = read(text, label="origin", group="batch_no")
    assert seeds.labels.tolist() == ["a", "b"] * 6 and seeds.groups.tolist() == SCANS
    with pytest.raises(SeedcubeError, match="Did you mean 'Variety'"):
        read(text, label="varity")


def test_labels_stay_text_and_lose_only_case_and_padding(read):
    typed = ["007", "7", "NA", "None", "AA", "Aa", "Dimtu", " dimtu ", "Dimtu", "1.10", "1.1", "=A1"]
    assert read(csv(frame(label=typed))).labels.tolist() == [*typed[:7], "Dimtu", *typed[8:]]


def test_a_table_to_predict_needs_no_labels(read):
    assert_right(read(csv(frame().iloc[:, 2:]), labelled=False), labels=[""] * 12)


def test_a_table_of_many_blocks_equals_pandas(tmp_path, monkeypatch):
    monkeypatch.setattr(table_files, "BLOCK_BYTES", 1)
    table = pd.DataFrame(np.random.default_rng(0).random((5000, 12)).round(6), columns=NM)
    table.insert(0, "label", ['a, "b"', "c\nd"] * 2500)
    table.to_csv(tmp_path / "long.csv", index=False)
    seeds = read_table(tmp_path / "long.csv")
    assert np.array_equal(seeds.spectra, pd.read_csv(tmp_path / "long.csv").iloc[:, 1:].to_numpy("float32"))
    assert seeds.labels.tolist() == ['a, "b"', "c d"] * 2500


@given(
    st.integers(1, 30),
    st.integers(3, 40),
    st.sampled_from([(",", "."), (";", ","), ("\t", "."), ("\t", ","), ("|", ".")]),
    st.sampled_from([1e-4, 1, 100, 4000, -1]),
    st.booleans(),
)
def test_what_pandas_writes_is_read_back(tmp_path_factory, count, bands, marks, scale, in_columns):
    values = (np.random.default_rng(count).uniform(0.1, 0.9, (count, bands)) * scale).astype(np.float32)
    names = pd.Index([f"kind {'abc'[row % 3]}" for row in range(count)], name="label")
    table = pd.DataFrame(values, names, pd.Index(400 + 2.5 * np.arange(bands), name="Wavelength"))
    path = tmp_path_factory.mktemp("table") / "spectra.csv"
    (table.T if in_columns else table).to_csv(path, sep=marks[0], decimal=marks[1])
    seeds = read_table(path, labelled=False)
    assert np.array_equal(seeds.spectra, values) and seeds.wavelengths.tolist() == table.columns.tolist()


@pytest.mark.parametrize(("name", "classes"), [("Barley", 24), ("Chickpea", 19)])
def test_single_grains(real_data, name, classes):
    path = real_data / f"tables/{name}.data.csv"
    seeds, truth = read_table(path), pd.read_csv(path).dropna(how="all")
    assert seeds.wavelengths.tolist() == list(range(740, 1071)) and len(seeds) == 50 * classes
    assert np.array_equal(seeds.spectra, truth.iloc[:, 1:332].to_numpy("float32"))
    assert seeds.labels.tolist() == truth["Predictor"].str.strip().tolist() and len(set(seeds.labels)) == classes


def test_wheat_scans(real_data):
    path = real_data / "tables/wheat-scans.csv"
    seeds, truth = read_table(path), pd.read_csv(path)
    assert seeds.unit == "band" and np.array_equal(seeds.spectra, truth.iloc[:, 3:].to_numpy("float32"))
    assert seeds.labels.tolist() == truth["variety"].tolist() and seeds.groups.tolist() == truth["scan"].tolist()
    assert read_table(path, group="day").groups.tolist() == truth["day"].tolist()


def test_olive_oils_keep_their_duplicates_together_and_their_code_out(real_data):
    path = real_data / "tables/Olive_Oils_Quadrum.csv"
    seeds, truth = read_table(path), pd.read_csv(path)
    assert seeds.spectra.shape == (120, 570) and np.array_equal(seeds.spectra, truth.iloc[:, 3:].to_numpy("float32"))
    assert seeds.labels.tolist() == truth["Provenance"].tolist()
    assert seeds.groups.tolist() == truth["Sample Number:"].astype(str).tolist()


def test_fruit_purees_in_columns(real_data):
    path = real_data / "tables/MIR_Fruit_purees.csv"
    seeds, truth = read_table(path), pd.read_csv(path, index_col=0)
    assert seeds.unit == "cm-1" and np.array_equal(seeds.spectra, truth.T.to_numpy("float32"))
    assert seeds.table["label"].value_counts().to_dict() == {"NON-Strawberry": 632, "Strawberry": 351}


def test_coffee_with_its_labels_in_a_second_workbook(real_data):
    spectra, sheet = (real_data / f"tables/{name}_RoastedCoffee.xlsx" for name in ("RawSpectra", "SensoryQuality"))
    seeds = read_table(spectra, labels=sheet)
    truth, classes = (pd.read_excel(path, index_col=0, engine="calamine") for path in (spectra, sheet))
    assert seeds.unit == "cm-1" and np.array_equal(seeds.spectra, truth.sort_index().T.to_numpy("float32"))
    assert seeds.labels.tolist() == classes.loc[truth.columns, "Class"].str.strip().tolist()
    assert len(set(seeds.groups)) == 64
