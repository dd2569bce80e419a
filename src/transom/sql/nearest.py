"""The names that a mistyped one most likely stands for."""

import re
import unicodedata
from collections.abc import Iterable

_LEAST_SCORE = 0.55
_LONGEST_NAME = 200


def nearest(name: str, candidates: Iterable[str], limit: int = 3) -> list[str]:
    """Best first. Case, accents, separators and plurals count for almost nothing."""
    from rapidfuzz.distance import OSA, Indel

    typed = _letters(name[:_LONGEST_NAME])
    stem = singular(typed)
    scored = []
    for candidate in dict.fromkeys(candidates):
        known = _letters(candidate)
        if known == typed:
            score = 2.0
        elif singular(known) == stem:
            score = 1.5
        else:
            score = (OSA.normalized_similarity(typed, known) + Indel.normalized_similarity(typed, known)) / 2
            if OSA.distance(typed, known, score_cutoff=1) <= 1 < len(typed) - 1:
                score += 0.3
            elif min(len(stem), len(known)) >= 3 and (stem in known or singular(known) in typed):
                score = max(score, 0.6 + score / 4)
        if score >= _LEAST_SCORE:
            scored.append((score, candidate))
    scored.sort(key=lambda pair: -pair[0])
    return [candidate for score, candidate in scored[:limit] if score >= scored[0][0] - 0.35]


def singular(word: str) -> str:
    return re.sub(
        r"(?<=..)ies$|(?<=ss|.x|ch|sh|us)es$|(?<=.[^su])s$", lambda end: "y" * (end[0] == "ies"), word
    )


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name.lower().replace("đ", "d"))))
