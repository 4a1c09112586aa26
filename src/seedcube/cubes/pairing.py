"""Which cubes are references, and which scans each of them serves."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from seedcube.cubes.calibration import MOST_REFLECTANCE, typical_high
from seedcube.cubes.cube import Cube
from seedcube.cubes.formats import Source, open_cube
from seedcube.cubes.listing import is_list, own_folder, stem
from seedcube.cubes.naming import Kind, Role, reference_role, words
from seedcube.errors import SeedcubeError


def find_roles(cubes: list[Source], root: Path) -> dict[Source, Role]:
    """The references among the cubes. Seeds are white and black too, so a name that could be theirs is not enough."""
    roles = {source: role for source in cubes if (role := reference_role(stem(source)))}
    subjects = {(source.path.parent, role.subject) for source, role in roles.items() if role.certain}
    for source in cubes:
        folder = own_folder(source)
        if source not in roles and folder not in (root, root.parent) and (role := reference_role(folder.name)):
            roles[source] = Role(role.kind, role.subject or words(stem(source)), certain=False)
        if (source.path.parent, words(stem(source))) in subjects:  # white.raw beside WHITEREF_white.raw
            roles.pop(source, None)
    spellings = defaultdict(set)
    for source, role in roles.items():
        if role.certain or role.bare:
            spellings[role.kind].add(words(stem(source)))
    return {
        source: role
        for source, role in roles.items()
        if role.certain or _is_reference(source, role, rivals=len(spellings[role.kind]) > 1)
    }


def _is_reference(source: Source, role: Role, rivals: bool) -> bool:
    try:
        cube = open_cube(source)
    except SeedcubeError:
        return role.bare or is_list(source)
    with np.errstate(all="ignore"):
        # An array's axes cannot be told from a picture that shows nothing.
        if any(_is_even(cube, axis) for axis in ((1,) if source.header else (1, 0))):
            return True
        if not role.bare or rivals or words(own_folder(source).name) == words(stem(source)):
            return False
        return cube.scale is None and typical_high(cube.sample()) > MOST_REFLECTANCE


def _is_even(cube: Cube, axis: int) -> bool:
    """Whether all lines of a cube show the same, but for noise and flicker."""
    lines = np.moveaxis(cube.stored, axis, 0)
    steps = [-(-size // most) for size, most in zip(lines.shape, (512, 6, 256), strict=True)]
    few = np.nan_to_num(lines[:: steps[0], steps[1] // 2 :: steps[1], :: steps[2]].astype(np.float32))
    changes = few - few.mean(0)
    changes -= changes.mean(2, keepdims=True)
    return bool(len(few) < 4 or changes.std() <= max(np.diff(changes, axis=0).std(), 0.03 * np.abs(few).mean()))


class References:
    """References by the folder whose scans they serve: the nearest one above them that holds any."""

    def __init__(self, roles: dict[Source, Role], scans: list[Source], root: Path) -> None:
        self.root = root
        self.own: dict[tuple[Path, str, Kind], list[Source]] = defaultdict(list)
        self.shared: dict[tuple[Path, Kind], list[tuple[Source, str]]] = defaultdict(list)
        served = {(folder, words(stem(scan))) for scan in scans for folder in scan.path.parents} if roles else set()
        holding = {folder for folder, _ in served}
        for source, (kind, subject, *_) in sorted(roles.items(), key=lambda item: item[0].path):
            home = next((folder for folder in source.path.parents if folder in holding), root)
            if (home, subject) in served or subject == words(own_folder(source).name) != "":
                self.own[home, subject, kind].append(source)
            else:
                self.shared[home, kind].append((source, subject))

    def find(self, scan: Source, kind: Kind) -> tuple[Source, ...]:
        name = words(stem(scan))
        for folder in scan.path.parents if self.own or self.shared else ():
            if own := self.own.get((folder, name, kind)):
                return tuple(own)
            if shared := self.shared.get((folder, kind)):
                told = set(_tokens(str(scan.path.relative_to(folder).with_name(name))))
                matching = [source for source, subject in shared if subject and set(_tokens(subject)) <= told]
                plain = [source for source, subject in shared if not subject]
                return tuple(matching or plain or [source for source, _ in shared])
        return ()


def _tokens(name: str) -> list[str]:
    return [token.lstrip("0") for token in re.findall(r"\d+|[^\W\d_]+", name.lower())]
