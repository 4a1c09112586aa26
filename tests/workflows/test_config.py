from importlib import resources

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seedcube.errors import SeedcubeError
from seedcube.models.base import Model
from seedcube.workflows.config import build, configure
from seedcube.workflows.overrides import parse, parse_sweep


def options_of(group):
    return sorted(file.name.removesuffix(".yaml") for file in (resources.files("seedcube.conf") / group).iterdir())


DESIGNED = """auto resnet18 mobilenet_v2 densenet121 efficientnet_b0 efficientnet_b2 cnn1d resnet1d fusion
bp pso_bp bp_rf rbf_net knn svm csa_svm tree rf xgboost lda plsda"""


@pytest.mark.parametrize("name", sorted({*DESIGNED.split(), *options_of("model")}))
def test_every_model_composes_and_builds(name):
    config = configure("train", model=name)
    assert config["model_name"] == name
    assert isinstance(build(config["model"]), Model)


@pytest.mark.parametrize("name", options_of("experiment"))
@pytest.mark.parametrize("verb", ["train", "compare"])
def test_every_experiment_composes(verb, name):
    assert configure(verb, experiment=name)["recipe"]


def test_nested_options_are_dicts_or_dotted_keys():
    dotted = configure("train", model="knn", **{"model.k": 3, "trainer.max_epochs": 2})
    nested = configure("train", model="knn", trainer={"max_epochs": 2})
    assert (dotted["model"]["k"], dotted["trainer"], nested["trainer"]) == (3, {"max_epochs": 2}, {"max_epochs": 2})


def test_a_users_config_wins_over_a_packaged_one_of_its_name(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "auto.yaml").write_text("_target_: seedcube.models.auto.model.Auto\nbudget: 7\n")
    assert configure("train", **parse(["--config-dir", str(tmp_path)]))["model"]["budget"] == 7


def test_options_win_over_a_config_file(tmp_path):
    (tmp_path / "mine.yaml").write_text("model: knn\nfolds: 3\nseed: 4\nout: old\n")
    config = configure("train", config=tmp_path / "mine.yaml", seed=5)
    assert (config["model_name"], config["folds"], config["seed"], config["out"]) == ("knn", 3, 5, None)


def test_a_mistyped_key_in_a_config_file_is_named(tmp_path):
    (tmp_path / "mine.yaml").write_text("flods: 3\n")
    with pytest.raises(SeedcubeError, match="Did you mean 'folds'"):
        configure("train", config=tmp_path / "mine.yaml")


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1))
def test_any_path_arrives_as_typed(text):
    assert configure("extract", **parse([f"data=a{text}"]))["data"] == f"a{text}"


def test_values_follow_hydras_grammar():
    words = ["model.bands=[850,650,550]", "model.rate=1e-3", "pixels=false", "folds=null", "label=2024_01"]
    assert list(parse(words).values()) == [[850, 650, 550], 0.001, False, None, "2024_01"]


def test_a_sweep_is_the_product_of_its_values():
    assert parse_sweep(["model=lda,svm", "seed=range(2)"]) == [
        {"model": model, "seed": seed} for model in ("lda", "svm") for seed in (0, 1)
    ]
    with pytest.raises(SeedcubeError, match="10,000 jobs"):
        parse_sweep(["seed=range(1000000000)"])
