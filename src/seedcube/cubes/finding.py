"""Tell scans from references, previews and copies, and give each scan its name, class and references."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from seedcube.cubes.formats import Source, is_photo, open_cube
from seedcube.cubes.listing import source_at, stem, walk
from seedcube.cubes.naming import Kind, Role, may_be_class, raw_name, reference_role, words
from seedcube.errors import SeedcubeError, listing

MAX_SCANS = 200_000
_WRAPPERS = ("capture", "results")  # Specim's


@dataclass(frozen=True)
class Scan:
    """A scan's files. Where it has several whites or darks, its name and place did not tell which is meant."""

    name: str
    source: Source
    white: tuple[Source, ...] = ()
    dark: tuple[Source, ...] = ()
    white_dark: tuple[Source, ...] = ()
    folders: tuple[str, ...] = ()  # between the root and the scan's own folder
    label: str = ""

    @property
    def files(self) -> list[Path]:
        return [path for source in (self.source, *self.white, *self.dark, *self.white_dark) for path in source.files]


@dataclass(frozen=True)
class Found:
    scans: list[Scan]
    notes: list[str]


def find_scans(data: Path, given: tuple[Path, ...] = ()) -> Found:
    """The scans at a path, in the order of their names. The `given` files are known to be something else."""
    root = data if data.is_dir() else data.parent
    only = None if data.is_dir() else source_at(data)
    if only is not None and is_photo(only.path):
        return Found([Scan(stem(only), only)], [])
    known = {path.resolve() for path in given}
    sources = list(walk(root)) if only is None else list({only, *_beside(root)})
    sources = [each for each in sources if each == only or not (known and known & {f.resolve() for f in each.files})]
    photos = {source for source in sources if source.header is None and is_photo(source.path)}
    cubes = [source for source in sources if source not in photos]
    roles = _roles(cubes, root)
    chosen = [source for source in cubes if source not in roles and not _is_list(source)]
    references = _References(roles, chosen, root)
    notes = []
    if only is not None:
        if only in roles and roles[only].certain:
            raise SeedcubeError(f"{data} is named as a {roles[only].kind} reference. Give the scan of the seeds.")
        chosen = [only]
    elif photos and not chosen and not roles:
        chosen = list(photos)
    else:
        chosen = _without_copies(chosen, references, notes)
        beside = {parent for source in cubes for parent in (source.path.parent, _own_folder(source))}
        if apart := [p.path.relative_to(root) for p in photos if not {p.path.parent, _own_folder(p)} & beside]:
            notes.append(f"Photos among the cubes were not read: {listing(sorted(apart), 3)}.")
    if not chosen:
        only_references = f", only references ({listing(sorted(stem(each) for each in roles))})" if roles else ""
        raise SeedcubeError(
            f"{data} holds no scans{only_references}. Give a folder of ENVI, .mat, .npy or TIFF cubes or of photos, "
            "or the path of a table."
        )
    if len(chosen) > MAX_SCANS:
        raise SeedcubeError(f"{data} holds {len(chosen):,} scans, and the limit is {MAX_SCANS:,}. Split the folder.")
    scans = [references.attach(scan) for scan in _named(chosen, root)]
    return Found(_labelled(scans, notes), notes)


def _beside(folder: Path) -> list[Source]:
    """What may be the references of a single scan: its neighbours, and the folders named for references."""
    named = [
        child
        for child in folder.iterdir()
        if child.is_dir() and (reference_role(child.name) or re.match("ref|cal|参考|校正", child.name.lower()))
    ]
    return [*walk(folder, deep=False), *(source for child in named for source in walk(child))]


def _own_folder(source: Source) -> Path:
    folder = source.path.parent
    return folder.parent if folder.name.lower() in _WRAPPERS else folder


def _roles(cubes: list[Source], root: Path) -> dict[Source, Role]:
    """The references among the cubes."""
    roles = {source: role for source in cubes if (role := reference_role(stem(source)))}
    subjects = {(source.path.parent, role.subject) for source, role in roles.items() if role.certain}
    for source in cubes:
        folder = _own_folder(source)
        if source not in roles and folder not in (root, root.parent) and (role := reference_role(folder.name)):
            roles[source] = Role(role.kind, role.subject or words(stem(source)), False)
        if (source.path.parent, words(stem(source))) in subjects:  # white.raw beside WHITEREF_white.raw
            roles.pop(source, None)
    return {
        source: role
        for source, role in roles.items()
        if _is_featureless(source, unreadable=role.certain)
        if not (role.certain and role.subject)
    } | {source: role for source, role in roles.items() if role.certain and role.subject}


def _is_featureless(source: Source, unreadable: bool) -> bool:
    """Whether all lines of a cube show the same, as a reference's do and a tray's do not."""
    try:
        cube = open_cube(source)
    except SeedcubeError:
        return unreadable or _is_list(source)
    bands, lines, samples = cube.shape
    planes = cube.read(np.unique(np.linspace(0, bands - 1, 5).astype(int)[1:4]), slice(0, lines, -(-lines // 256)))
    plane = np.nan_to_num(planes.mean(0, dtype=np.float32))
    if len(plane) < 4 or samples < 4:
        return True
    level = np.abs(plane).mean()
    plane -= np.median(plane, axis=0)
    plane -= np.median(plane, axis=1, keepdims=True)  # a flickering lamp, or lines off the panel
    return bool(plane.std() <= max(np.diff(plane, axis=0).std(), 0.03 * level))


def _is_list(source: Source) -> bool:
    """Whether a NumPy or MATLAB file holds no cube, but wavelengths, labels or a mask."""
    try:
        if source.path.suffix.lower() == ".npy":
            return bool(np.load(source.path, mmap_mode="r", allow_pickle=False).ndim < 3)
        if source.path.suffix.lower() == ".mat":
            from scipy.io import whosmat

            variables = whosmat(source.path)
            return bool(variables) and all(len(shape) < 3 and kind != "struct" for _, shape, kind in variables)
    except Exception:  # a damaged file counts as a scan, and is reported when it is opened
        return False
    return False


class _References:
    """References by the folder whose scans they serve: the nearest one above them that holds any."""

    def __init__(self, roles: dict[Source, Role], scans: list[Source], root: Path) -> None:
        self.root = root
        self.own: dict[tuple[Path, str, Kind], list[Source]] = defaultdict(list)
        self.shared: dict[tuple[Path, Kind], list[tuple[Source, str]]] = defaultdict(list)
        served = {(folder, words(stem(scan))) for scan in scans for folder in scan.path.parents} if roles else set()
        holding = {folder for folder, _ in served}
        for source, (kind, subject, _) in sorted(roles.items(), key=lambda item: item[0].path):
            home = next((folder for folder in source.path.parents if folder in holding), root)
            if (home, subject) in served or subject == words(_own_folder(source).name) != "":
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

    def attach(self, scan: Scan) -> Scan:
        if not (self.own or self.shared):
            return scan
        white, dark = self.find(scan.source, "white"), self.find(scan.source, "dark")
        return replace(scan, white=white, dark=dark, white_dark=self.find(scan.source, "white dark"))


def _tokens(name: str) -> list[str]:
    return [token.lstrip("0") for token in re.findall(r"\d+|[^\W\d_]+", name.lower())]


def _without_copies(cubes: list[Source], references: _References, notes: list[str]) -> list[Source]:
    """One of each raw scan and its calibrated copy, which would otherwise be counted twice and straddle a split."""
    by_name = {(_own_folder(source), words(stem(source))): source for source in cubes}
    copies = set()
    for source in cubes:
        if raw := by_name.get((_own_folder(source), raw_name(stem(source)) or "")):
            usable = raw.data is not None and (source.data is None or references.find(raw, "white"))
            copies.add(source if usable else raw)
    if copies:
        notes.append(
            f"Scans saved both raw and calibrated were read once: {listing(sorted(map(stem, copies)), 3)} skipped."
        )
    return [source for source in cubes if source not in copies]


def _named(sources: list[Source], root: Path) -> list[Scan]:
    scans = []
    for source in sources:
        parts = source.path.parts[len(root.parts) : -1]
        folders = parts[:-2] if parts and parts[-1].lower() in _WRAPPERS else parts
        scans.append(Scan("/".join([*parts, stem(source)]), source, folders=folders))
    counts = Counter(scan.name.lower() for scan in scans)
    scans = [replace(s, name=s.name + s.source.path.suffix) if counts[s.name.lower()] > 1 else s for s in scans]
    return sorted(scans, key=lambda scan: (_natural(scan.name), scan.name))


def _natural(name: str) -> list[str]:
    """A key that puts tray2 before tray10."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), part) for part in name.lower().split("/")]


def _labelled(scans: list[Scan], notes: list[str]) -> list[Scan]:
    """Label each scan by the first level of folders that tells scans apart and is not named for dates or batches."""
    depth = max(len(scan.folders) for scan in scans)
    levels = [{scan.folders[level] for scan in scans if len(scan.folders) > level} for level in range(depth)]
    named = [level for level, names in enumerate(levels) if any(map(may_be_class, names))]
    varied = [level for level in named if len(levels[level]) > 1]
    numbered = [level for level, names in enumerate(levels) if len(names) > 1 and not named]
    numbered = [level for level in numbered if max(Counter(s.folders[: level + 1] for s in scans).values()) > 1]
    if not (varied or named or numbered):
        return scans
    level = (varied or named or numbered)[0]
    if others := [other for other in varied[1:] if len(levels[other]) < len(scans)]:
        notes.append(
            f"Classes are the folders {listing(sorted(levels[level]), 3)}. For {listing(sorted(levels[others[0]]), 3)} "
            f"instead, give label=folder{others[0] + 1}."
        )
    return [replace(scan, label=scan.folders[level]) if len(scan.folders) > level else scan for scan in scans]
