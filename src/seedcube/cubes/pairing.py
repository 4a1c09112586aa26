"""Which cubes are references, and which scans each of them serves."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from seedcube.cubes.calibration import MOST_REFLECTANCE, typical_high
from seedcube.cubes.cube import Cube
from seedcube.cubes.formats import Source, open_cube
from seedcube.cubes.listing import WRAPPERS, is_list, own_folder, stem
from seedcube.cubes.naming import Kind, Role, holds_references, reference_role, words
from seedcube.errors import SeedcubeError

# The share of the lamp's curve that a dark may show. An empty black tray shows about 0.04.
NAMED_DARK_LIGHT, UNNAMED_DARK_LIGHT = 0.02, 0.003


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
    roles = {
        source: role
        for source, role in roles.items()
        if role.certain or _is_reference(source, role, rivals=len(spellings[role.kind]) > 1)
    }
    return _with_true_darks(roles, cubes)


def _with_true_darks(roles: dict[Source, Role], cubes: list[Source]) -> dict[Source, Role]:
    """A dark shows no trace of the lamp. So an empty tray named d_3 is none, and a lens_cap beside the white is one."""
    whites = {source.path.parent: source for source, role in roles.items() if role.kind == "white"}
    for source, role in list(roles.items()):
        if role.kind == "dark" and not (role.certain or role.bare):
            white = next((whites[folder] for folder in source.path.parents if folder in whites), None)
            if white and _light(source, white) > NAMED_DARK_LIGHT:
                del roles[source]
    darkened = {source.path.parent for source, role in roles.items() if role.kind == "dark"}
    for source in cubes:
        folder = source.path.parent
        unnamed = source not in roles and folder in whites and folder not in darkened
        if unnamed and abs(_light(source, whites[folder])) < UNNAMED_DARK_LIGHT and _is_even(open_cube(source), 1):
            roles[source] = Role("dark", "", certain=False)
    return roles


def _light(source: Source, white: Source) -> float:
    """How much of the white's spectrum a cube's mean spectrum holds; NaN where that cannot be told."""
    if not (source.header and white.header):
        return np.nan
    try:
        own, lamp = (open_cube(each).sample(4).mean((1, 2)) for each in (source, white))
    except SeedcubeError:
        return np.nan
    # A calibrated cube has lost the lamp's curve too, but lies far below the white's counts.
    if len(own) != len(lamp) or not lamp.std() > 0.1 * lamp.mean() or not 1 < own.mean() < 0.5 * lamp.mean():
        return np.nan
    return float(np.cov(own, lamp, bias=True)[0, 1] / lamp.var())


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
    if len(few) < 4:
        return True
    level, picture = np.abs(few).mean(), np.abs(changes.mean(1))
    spotted = np.count_nonzero(picture > max(0.25 * level, 10 * np.median(picture))) >= 8  # by a few seeds
    return bool(not spotted and changes.std() <= max(np.diff(changes, axis=0).std(), 0.03 * level))


class References:
    """References by the folder whose scans they serve: the nearest one above them that holds any."""

    def __init__(self, roles: dict[Source, Role], scans: list[Source], root: Path) -> None:
        self.root = root
        self.own: dict[tuple[Path, str, Kind], list[Source]] = defaultdict(list)
        self.shared: dict[tuple[Path, Kind], list[tuple[Source, list[str]]]] = defaultdict(list)
        served = {(folder, words(stem(scan))) for scan in scans for folder in scan.path.parents} if roles else set()
        holding = {folder for folder, _ in served}
        for source, (kind, subject, *_) in sorted(roles.items(), key=lambda item: item[0].path):
            home = next((folder for folder in source.path.parents if folder in holding), root)
            if (home, subject) in served or subject == words(own_folder(source).name) != "":
                self.own[home, subject, kind].append(source)
            else:
                between = source.path.parts[len(home.parts) : -1]  # as in references/day1/white
                told = [name for name in between if not holds_references(name) and name.lower() not in WRAPPERS]
                self.shared[home, kind].append((source, _tokens(" ".join([*told, subject]))))

    def are_own(self, scan: Source) -> bool:
        """Whether a white is named after this scan."""
        return any((folder, words(stem(scan)), "white") in self.own for folder in scan.path.parents)

    def find(self, scan: Source, kind: Kind) -> tuple[Source, ...]:
        name = words(stem(scan))
        for folder in scan.path.parents if self.own or self.shared else ():
            if own := self.own.get((folder, name, kind)):
                return tuple(own)
            if shared := self.shared.get((folder, kind)):
                told = _tokens(str(scan.path.relative_to(folder).with_name(name or "_")))
                fits = [_fit(subject, told) for _, subject in shared]
                best = max(fits)
                return tuple(source for (source, _), fit in zip(shared, fits, strict=True) if fit == best)
        return ()


def _fit(subject: list[str], told: list[str]) -> float:
    """How well the rest of a reference's name fits a scan's: in order, in any order, by saying nothing, or not."""
    if not set(subject) <= set(told):
        return -1
    return len(subject) if f" {' '.join(subject)} " in f" {' '.join(told)} " or not subject else 0.5


def _tokens(name: str) -> list[str]:
    return [token.lstrip("0") or "0" for token in re.findall(r"\d+|[^\W\d_]+", name.lower())]
