"""What a model file says of itself, as JSON under the metadata key `seedcube`."""

import json
import zlib
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from seedcube.errors import SeedcubeError
from seedcube.seeds.seedset import SeedSet, Source, Unit

FORMAT = 1  # rises only when an older Seedcube would misread a file; a new field needs no more than a default
KEY = "seedcube"
CHECKSUM_KEY = "seedcube.checksum"
RESTORE = "Copy it again from its run, or train again."


@dataclass(frozen=True)
class Metadata:
    classes: list[str]  # in the order of `probabilities`
    wavelengths: list[float]
    unit: Unit
    usable: list[bool]  # the graph ignores the other bands, whatever they hold
    measured_bands: int  # how many the training data had; a model may keep fewer
    source: Source
    inputs: dict[str, dict[str, Any]]  # each input's recipe
    extraction: dict[str, Any]
    level: float  # the typical size of a training spectrum's values, by which another scale is recognised
    unknown_threshold: float  # a seed is unknown where `novelty` is above this
    confusion: list[list[int]]  # held-out counts, true by predicted
    evaluation: dict[str, Any] = field(default_factory=dict)
    screen: str | None = None  # as `screen.fit_screen` gives it
    precision: str = "full"
    version: str = ""
    format: int = FORMAT

    def to_json(self) -> str:
        return json.dumps(asdict(self), ensure_ascii=False, allow_nan=False, default=lambda value: value.tolist())

    @classmethod
    def from_json(cls, text: str | None, name: str) -> Self:
        if text is None:
            raise SeedcubeError(
                f"{name} is an ONNX file, but not a Seedcube model: it names no classes or wavelengths. "
                "Give the model.onnx that `seedcube train` wrote."
            )
        damaged = SeedcubeError(f"{name} is damaged: its description cannot be read. {RESTORE}")
        try:
            content = json.loads(text)
            newer = content["format"] > FORMAT
            if not newer:
                metadata = cls(**{each.name: content[each.name] for each in fields(cls) if each.name in content})
                if metadata._is_consistent():
                    return metadata
        except (ValueError, KeyError, TypeError) as error:
            raise damaged from error
        if newer:
            raise SeedcubeError(f"{name} has format {content['format']}, from a newer Seedcube. Upgrade Seedcube.")
        raise damaged

    def _is_consistent(self) -> bool:
        return bool(
            np.array(self.confusion, dtype=int).shape == (len(set(self.classes)),) * 2
            and np.array(self.wavelengths, dtype=float).shape == np.array(self.usable, dtype=bool).shape
            and self.unknown_threshold >= 0
            and self.level >= 0
            and all(isinstance(each, dict) for each in (self.inputs, self.extraction, self.evaluation))
        )


def typical_level(seeds: SeedSet, usable: NDArray[np.bool_]) -> float:
    """The median over seeds of the mean size of their values."""
    return float(np.median(np.abs(seeds.spectra[:: len(seeds) // 2000 + 1, usable]).mean(axis=1)))


def with_checksum(content: bytes) -> bytes:
    """A file's last eight bytes are the CRC-32 of the rest. A flipped bit in a weight is otherwise a valid model."""
    return content[:-8] + _checksum(content)


def is_intact(content: bytes) -> bool:
    return content[-8:] == _checksum(content)


def _checksum(content: bytes) -> bytes:
    return b"%08x" % zlib.crc32(memoryview(content)[:-8])
