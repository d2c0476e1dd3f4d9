"""Finding a street by its name, however a person spells it. The page's finder does the same."""

import re
import unicodedata
from collections.abc import Iterable, Mapping

ABBREVIATIONS = {
    **{"rd": "road", "st": "street", "saint": "street", "av": "avenue", "ave": "avenue"},
    **{"sq": "square", "pl": "place", "dr": "drive", "ln": "lane", "tce": "terrace"},
    **{"br": "bridge", "qy": "quay", "pk": "park", "hwy": "highway", "fwy": "freeway"},
    **{"blvd": "boulevard", "pde": "parade", "cres": "crescent", "upr": "upper", "lwr": "lower"},
}
"""`St` stands for both Street and Saint, so those two are not told apart."""


def plain(name: str) -> str:
    """Return a name without its case, accents, spaces, punctuation and abbreviations."""
    letters = unicodedata.normalize("NFKD", name.casefold())
    bare = "".join(c for c in letters if not unicodedata.combining(c) and c not in "'\u2018\u2019")
    return "".join(ABBREVIATIONS.get(word, word) for word in re.findall(r"[^\W_]+", bare))


def called(text: str, names: Mapping[str, Iterable[str]]) -> list[str]:
    """Return the ids that have this among their names."""
    wanted = plain(text)
    return sorted(key for key, own in names.items() if wanted and wanted in map(plain, own))
