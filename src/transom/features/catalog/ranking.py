"""Ranks tools for a request in everyday words: BM25 over weighted fields, and the action that is meant."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from transom.catalog.cards import Card
from transom.data.words import squeezed
from transom.features.catalog.vocabulary import (
    FILLER,
    METHOD_ACTIONS,
    PERSONAL,
    PLAIN_VERBS,
    SYNONYMS,
    VERBS,
    Action,
    query_roots,
    roots,
)

_FIELD_WEIGHTS = {
    "name": 3.0,
    "summary": 2.0,
    "group": 1.0,
    "path": 1.0,
    "description": 0.8,
    "inputs": 0.7,
    "outputs": 0.3,
    "context": 0.5,
}
_SATURATION = 1.2
_LENGTH_EFFECT = 0.5
_SYNONYM = 0.6
_GUESS = 0.5
_WEAK_WORD = 0.25
#: For a name whose every word was asked for.
_COVERAGE = 1.0
_SAME_ACTION = 1.5
_WRONG_SIDE = 0.7
_DEPRECATED = 0.8
_MAX_TERMS = 24


class Ranking:
    def __init__(self, cards: Sequence[Card]) -> None:
        self.cards = cards
        self._postings: dict[str, dict[int, float]] = defaultdict(dict)
        for field, weight in _FIELD_WEIGHTS.items():
            self._add_field([roots(getattr(card, field)) for card in cards], weight)
        self._rarity = {word: math.log(1 + len(cards) / len(each)) for word, each in self._postings.items()}
        self._vocabulary = list(self._postings)
        names = [roots(card.name) for card in cards]
        self._subjects = [frozenset(name) - FILLER - PLAIN_VERBS for name in names]
        self._actions = [_action_of(card, name) for card, name in zip(cards, names, strict=True)]
        self._named = {squeezed(card.name): position for position, card in enumerate(cards)}

    def _add_field(self, texts: list[list[str]], weight: float) -> None:
        usual = sum(map(len, texts)) / (sum(map(bool, texts)) or 1) or 1
        for position, text in enumerate(texts):
            share = weight / (1 - _LENGTH_EFFECT + _LENGTH_EFFECT * len(text) / usual)
            for word, count in Counter(text).items():
                postings = self._postings[word]
                postings[position] = postings.get(position, 0) + share * math.sqrt(count)

    def search(self, query: str) -> list[Card]:
        """Every tool that matches, best first."""
        said = query_roots(query)
        terms = list(dict.fromkeys([word for word in said if word not in FILLER] or said))[:_MAX_TERMS]
        scores: dict[int, float] = defaultdict(float)
        met: dict[str, float] = {}
        for term in terms:
            best: dict[int, float] = {}
            for word, likeness in self._readings(term):
                met[word] = max(likeness, met.get(word, 0))
                # A rare synonym must not outweigh the common word that was said.
                rarity = min(self._rarity[word], self._rarity.get(term, math.inf))
                worth = likeness * rarity * (_WEAK_WORD if term in PLAIN_VERBS or term in PERSONAL else 1)
                for position, weight in self._postings[word].items():
                    best[position] = max(best.get(position, 0), worth * weight / (weight + _SATURATION))
            for position, score in best.items():
                scores[position] += score
        action = next((VERBS[word] for word in said[:4] if word in VERBS), None)
        for position, score in scores.items():
            subject = self._subjects[position]
            covered = sum(met.get(word, 0) for word in subject) / (len(subject) or 1)
            scores[position] = (score + _COVERAGE * covered) * self._fitness(position, action)
        if (named := self._named.get(squeezed(query))) is not None:
            scores[named] = math.inf
        return [self.cards[position] for position in sorted(scores, key=lambda each: (-scores[each], each))]

    def _readings(self, term: str) -> list[tuple[str, float]]:
        """The indexed words that a term may mean, each with how sure that is."""
        found = [(term, 1.0), *((word, _SYNONYM) for word in SYNONYMS.get(term, ()))]
        found = [each for each in found if each[0] in self._postings]
        if found or term in VERBS or term.isdigit() or (len(term) < 4 and term.isascii()):
            return found
        # The start of a word, a part of text that has no spaces, or a slip of the finger.
        longer = [
            word
            for word in self._vocabulary
            if word.startswith(term) or (not term.isascii() and term in word)
        ]
        return [(word, _GUESS) for word in longer[:20] or self._close_to(term)]

    def _close_to(self, term: str) -> list[str]:
        from rapidfuzz import distance, process

        found = process.extract(term, self._vocabulary, scorer=distance.OSA.distance, score_cutoff=1, limit=3)
        return [word for word, _, _ in found]

    def _fitness(self, position: int, asked: Action | None) -> float:
        factor = _DEPRECATED if self.cards[position].deprecated else 1.0
        done = self._actions[position]
        if not asked or not done:
            return factor
        if asked == done:
            return factor * _SAME_ACTION
        return factor * _WRONG_SIDE if "read" in (asked, done) or done == "delete" else factor


def _action_of(card: Card, name: list[str]) -> Action | None:
    if card.read_only:
        return "read"
    # A POST named `removeTag` deletes, and a PUT named `addMember` creates.
    spoken = next((VERBS[word] for word in name[:2] if word in PLAIN_VERBS and word in VERBS), None)
    return spoken if spoken and spoken != "read" else METHOD_ACTIONS.get(card.method)
