import os
import shutil
import subprocess
import sys
import zipfile

import pytest


@pytest.fixture(scope="module")
def wheel(pytestconfig, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    for name in ("src", "conf", "pyproject.toml", "README.md", "LICENSE"):
        source = pytestconfig.rootpath / name
        (shutil.copytree if source.is_dir() else shutil.copy)(source, folder / name)
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation"], cwd=folder, check=True)
    return zipfile.ZipFile(next(folder.glob("dist/*.whl")))


def test_the_wheel_holds_every_module_config_and_template(wheel, pytestconfig):
    homes = [pytestconfig.rootpath / "src" / "seedcube", pytestconfig.rootpath / "conf"]
    wanted = {
        f"{prefix}/{path.relative_to(home).as_posix()}"
        for home, prefix in zip(homes, ["seedcube", "seedcube/conf"], strict=True)
        for path in home.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert wanted - set(wheel.namelist()) == set()


def test_the_wheel_trains_from_another_folder(wheel, spectra_csv, tmp_path):
    wheel.extractall(tmp_path / "site")
    code = (
        f"import seedcube; print(seedcube.__file__, seedcube.train({str(spectra_csv)!r}, model='lda').report.is_file())"
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=environment, text=True)
    assert printed.split() == [str(tmp_path / "site" / "seedcube" / "__init__.py"), "True"]
