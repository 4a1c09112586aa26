import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

import seedcube
from seedcube import SeedcubeError
from seedcube.datamodules import crops
from seedcube.models.base import Fitting
from seedcube.models.networks.image import ImageNetwork

SMALL = {"name": "mobilenetv2_035", "pretrained": False, "size": 32, "map_size": 4, "epochs": 2}
ON_CPU = Fitting(trainer={"accelerator": "cpu"})


def keys(**changes):
    return {f"model.{key}": value for key, value in (SMALL | changes).items()}


def words(data, out, **changes):
    settings = (f"{key}={value}" for key, value in keys(**changes).items())
    return ["train", f"data={data}", f"out={out}", "model=mobilenet_v2", "trainer.accelerator=cpu", *settings]


@pytest.mark.parametrize(("bands", "count"), [([900, 700, 600, 500], 4), ("all", 12)])
def test_any_bands_train_and_export(spotted, bands, count, tmp_path):
    run = seedcube.train(spotted, model="mobilenet_v2", out=tmp_path, **keys(bands=bands))
    model, held_out = seedcube.load_model(run.model_file), pd.read_csv(run.out / "predictions.csv", index_col="seed_id")
    assert len(model.metadata.inputs["image"]["bands"]) == count
    again = model(spotted).set_index("seed_id").loc[held_out.index]
    assert np.allclose(again["confidence"], held_out["confidence"], atol=3e-3)


def test_a_wavelength_that_the_data_lacks_is_named(spotted):
    with pytest.raises(SeedcubeError, match="no usable band at 1463"):
        ImageNetwork(**SMALL, bands=[850, 1463]).fit(spotted)


def test_crops_that_stream_from_disk_give_the_same_network(spotted, monkeypatch):
    in_memory = ImageNetwork(**SMALL).fit(spotted, ON_CPU).predict_proba(spotted)
    monkeypatch.setattr(crops, "MEMORY_BYTES", 0)
    assert np.array_equal(ImageNetwork(**SMALL).fit(spotted, ON_CPU).predict_proba(spotted), in_memory)


def test_a_killed_run_resumes_to_the_result_of_an_unbroken_one(spotted_trays, command, tmp_path):
    settings = {"epochs": 8, "schedule": "one_cycle"}
    assert command(*words(spotted_trays, tmp_path / "whole", **settings)).returncode == 0
    process = subprocess.Popen([sys.executable, "-m", "seedcube", *words(spotted_trays, tmp_path / "cut", **settings)])
    while not (tmp_path / "cut/unfinished/fits/fold-1/last.ckpt").exists() and process.poll() is None:
        time.sleep(0.01)
    process.kill()
    assert process.wait() == -signal.SIGKILL
    assert command("train", f"resume={tmp_path / 'cut'}").returncode == 0
    for name in ("predictions.csv", "metrics.json", "model.onnx", "attention.csv"):
        assert (tmp_path / "cut" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes(), name


def test_two_processes_count_each_test_seed_once(spotted_trays, command, tmp_path):
    # An odd count, which Lightning's own sampler would pad.
    options = ["trainer.devices=2", "split=random", "test_size=0.225"]
    done = command(*words(spotted_trays, tmp_path), *options, env=os.environ | {"OMP_NUM_THREADS": "1"})
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Report:") == 1
    seeds = pd.read_csv(tmp_path / "predictions.csv")["seed_id"]
    assert seeds.tolist() == json.loads((tmp_path / "split.json").read_text())["test"]
    assert seeds.is_unique


def test_real_kernels_are_classified_and_their_raw_cubes_labelled_alike(real_data, tmp_path):
    run = seedcube.train(real_data / "wheat-kernels", model="mobilenet_v2", out=tmp_path)
    held_out = pd.read_csv(run.out / "predictions.csv", index_col="seed_id")
    again = seedcube.load_model(run.model_file)(real_data / "wheat-kernels").set_index("seed_id")
    assert run.accuracy >= 0.9
    assert again.loc[held_out.index, "predicted"].equals(held_out["predicted"])


@pytest.mark.gpu
@pytest.mark.parametrize("options", [{}, {"model.compile": True}, {"trainer.precision": "16-mixed"}])
def test_a_card_is_found_and_its_network_exports(spotted, options, tmp_path):
    import torch

    torch.cuda.reset_peak_memory_stats()
    run = seedcube.train(spotted, model="mobilenet_v2", out=tmp_path, **keys(epochs=25), **options)
    assert torch.cuda.max_memory_allocated() > 0
    assert run.accuracy > 0.9
