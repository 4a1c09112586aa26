"""What the names of files and folders say."""

import re
from typing import Literal, NamedTuple

Kind = Literal["white", "dark", "white dark"]  # the last is the dark frame at the white's exposure

_REFERENCE = r"(?:references?|referenz|refs?|calibration|calib|cal|panel|tile|board|plate|standard|current|frame|field)"
_END = r"(?![a-z])"
_CERTAIN: dict[Kind, str] = {
    "white dark": rf"white ?dark ?{_REFERENCE}{_END}|dark ?{_REFERENCE} white{_END}",
    "white": rf"white ?{_REFERENCE}{_END}|(?<![a-z]){_REFERENCE} ?white{_END}|spectralon|flat ?field|baiban"
    r"|(?:标准|全)?白色?(?:板|参考|参比|校正|标定|帧)(?:校正|参考|图像)?|全白",
    "dark": rf"(?:dark|black) ?{_REFERENCE}{_END}|(?<![a-z]){_REFERENCE} ?(?:dark|black){_END}|heiban"
    r"|全?[黑暗]色?(?:板|参考|参比|校正|标定|帧|电流|场|背景)(?:校正|参考|图像)?|全黑",
}
_POSSIBLE: dict[Kind, str] = {
    "white": rf"(?<![a-z])(?:white|teflon|ptfe|blanco?|branco|bianco|weiss|weiß|bai|wr|w){_END}|白"
    r"|^(?:reference|ref|standard|panel|tile|flat|calibration|参考板?|参比|标准板|校正板?)(?=[ \d]*$)",
    "dark": rf"(?<![a-z])(?:dark|black|noir|dunkel|schwarz|negro|nero|preto|bias|shutter|hei|dc|d){_END}|[黑暗]",
}
# Words for what seeds lie on, as in white_plate_3 or 小麦_黑色背景.
_GROUND = re.compile("plate|背景")
_BOARD = re.compile("board|field|frame|panel|tile|standard|板")
_CALIBRATED = re.compile(r"^(?:reflectance|refl|rt) | (?:reflectance|refl|ref|rf|rd|rt|corr|corrected|calibrated|cal)$")
_NOT_A_CLASS = re.compile(
    r"(?:(?:scan|tray|plate|rep|replicate|day|session|batch|run|capture|sample)s? ?\d*|\d{4} ?\d\d ?\d\d[\d t]*"
    r"|train(?:ing)?|test(?:ing)?|val(?:id|idation)?|raw|data|images?|photos?|cubes?"
    r"|第.{1,3}[天批次盘]|(?:批次|重复|托盘) ?\d*|训练集|测试集|验证集)"
)


class Role(NamedTuple):
    """What a name says of a reference."""

    kind: Kind
    subject: str  # the rest of the name, which may be that of its scan
    certain: bool  # False for a name such as white_03, which a tray of white beans may have too
    bare: bool = False  # the name is the colour alone


def words(name: str) -> str:
    """A name in lower case, with single spaces between its words."""
    return " ".join(re.split(r"[\W_]+", name.lower())).strip()


def reference_role(name: str) -> Role | None:
    text = words(name)
    for patterns in (_CERTAIN, _POSSIBLE):
        for kind, pattern in patterns.items():
            if found := re.search(pattern, text):
                subject = words(f"{text[: found.start()]} {text[found.end() :]}")
                bare = text in ("white", "dark", "black", "白", "黑", "暗")
                doubtful = (subject and _GROUND.search(found[0])) or (
                    re.search(r"[^\d ]", subject) and _BOARD.search(found[0])
                )
                return Role(kind, subject, patterns is _CERTAIN and not doubtful, bare)
    return None


def holds_references(folder: str) -> bool:
    return bool(reference_role(folder) or re.match("ref|cal|参考|校正", folder.lower()))


def says_calibrated(name: str) -> bool:
    return bool(re.search(r"\b(?:reflectance|calibrated|corrected)\b|反射率|校正后", words(name)))


def says_radiance(name: str) -> bool:
    return bool(re.search(r"\b(?:rad|radiance)\b|辐亮度", words(name)))


def says_band(name: str) -> bool:
    return bool(re.search(r"(?:\bband ?\d+|\d{3} ?nm|\d{3} \d+ ?nm)$", words(name)))


def legible(name: str) -> str:
    """Text that can be stored. An archive from another system may leave bytes in a name that are not UTF-8."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def raw_name(name: str) -> str | None:
    """The words of the raw scan of which a file of this name would be the calibrated copy."""
    text = words(name)
    source = "raw" if text == "data" else _CALIBRATED.sub("", text, count=1)  # Headwall writes raw and data
    return None if source == text else source


def may_be_class(folder: str) -> bool:
    """False for a folder named after a date, a batch or a split."""
    return _NOT_A_CLASS.fullmatch(words(folder)) is None
