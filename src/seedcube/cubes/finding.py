"""Tell scans from references, previews and copies, and give each scan its name, class and references."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from seedcube.cubes.formats import UNREAD_SUFFIXES, Source, is_photo
from seedcube.cubes.listing import WRAPPERS, is_list, own_folder, source_at, stem, walk
from seedcube.cubes.naming import holds_references, legible, may_be_class, raw_name, says_band, says_calibrated, words
from seedcube.cubes.pairing import References, find_roles
from seedcube.errors import SeedcubeError, listing

MAX_SCANS = 200_000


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
    if only is not None and only.header is None and is_photo(only.path):
        return Found([Scan(legible(stem(only)), only)], [])
    known = {path.resolve() for path in given}
    sources = list(walk(root)) if only is None else list({only, *_beside(root)})
    sources = [each for each in sources if each == only or not (known and known & {f.resolve() for f in each.files})]
    # A .dat without a header may be anything, so it is named in a note and fails nothing.
    unread = {each for each in sources if not each.header and each.path.suffix.lower() in (".dat", *UNREAD_SUFFIXES)}
    photos = {source for source in sources if source.header is None and is_photo(source.path)}
    cubes = [source for source in sources if source not in photos and source not in unread]
    roles = find_roles(cubes, root)
    chosen = [source for source in cubes if source not in roles and not is_list(source)]
    references = References(roles, chosen, root)
    notes: list[str] = []
    if only is not None:
        if only in roles and (roles[only].certain or roles[only].bare):
            raise SeedcubeError(f"{data} is named as a {roles[only].kind} reference. Give the scan of the seeds.")
        chosen = [only]
    elif photos and not chosen and not roles:
        chosen = list(photos)
        _check_not_bands(chosen)
    else:
        chosen = _without_copies(chosen, references, notes)
        beside = {parent for source in cubes for parent in (source.path.parent, own_folder(source))}
        if apart := [p.path.relative_to(root) for p in photos if not {p.path.parent, own_folder(p)} & beside]:
            notes.append(f"Photos among the cubes were not read: {listing(sorted(apart), 3)}.")
    exported = {each.path.with_suffix("") for each in chosen}
    unread = {each for each in unread if each.path.with_suffix("") not in exported}
    if unread and only is None:
        names = listing(sorted(each.path.relative_to(root) for each in unread), 3)
        notes.append(f"Files of other formats, or without a header, were not read: {names}.")
    if not chosen:
        only_references = f", only references ({listing(sorted(stem(each) for each in roles))})" if roles else ""
        raise SeedcubeError(
            f"{data} holds no scans{only_references}. Give a folder of ENVI, .mat, .npy or TIFF cubes or of photos, "
            f"or the path of a table. {' '.join(notes)}".rstrip()
        )
    if len(chosen) > MAX_SCANS:
        raise SeedcubeError(f"{data} holds {len(chosen):,} scans, and the limit is {MAX_SCANS:,}. Split the folder.")
    scans = [_with_references(scan, references) if roles else scan for scan in _named(chosen, root)]
    scans = _labelled(scans, notes)
    return Found(scans, list(map(legible, notes)))


def _check_not_bands(photos: list[Source]) -> None:
    bands = Counter(photo.path.parent for photo in photos if says_band(photo.path.stem))
    if folder := next((folder for folder, count in bands.items() if count > 3), None):
        raise SeedcubeError(
            f"The pictures in {folder} are named as the bands of one scan. Save each scan as one multi-page TIFF."
        )


def _beside(folder: Path) -> list[Source]:
    """What may be the references of a single scan: its neighbours, and the folders named for references."""
    named = [child for child in folder.iterdir() if child.is_dir() and holds_references(child.name)]
    return [*walk(folder, deep=False), *(source for child in named for source in walk(child))]


def _with_references(scan: Scan, references: References) -> Scan:
    if says_calibrated(stem(scan.source)) and not references.are_own(scan.source):
        return scan  # whole numbers of reflectance could pass for counts, and be calibrated a second time
    find = partial(references.find, scan.source)
    return replace(scan, white=find("white"), dark=find("dark"), white_dark=find("white dark"))


def _without_copies(cubes: list[Source], references: References, notes: list[str]) -> list[Source]:
    """One of each raw scan and its calibrated copy, which would otherwise be counted twice and straddle a split."""
    by_name = {(own_folder(source), words(stem(source))): source for source in cubes}
    copies = set()
    for source in cubes:
        if raw := by_name.get((own_folder(source), raw_name(stem(source)) or "")):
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
        parts = tuple(map(legible, source.path.parts[len(root.parts) : -1]))
        name, folders = legible(stem(source)), parts
        if parts and parts[-1].lower() in WRAPPERS:
            # The folder around them is the scan's own, unless it was renamed or holds several scans.
            own = words(own_folder(source).name) in (words(name), raw_name(name))
            folders = parts[: -2 if own else -1]
        scans.append(Scan("/".join([*parts, name]), source, folders=folders))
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
