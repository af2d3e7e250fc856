"""A topic in words: its likeliest words and phrases, and a label from those that set it apart."""

from itertools import product, starmap
from typing import NamedTuple

import numpy as np

from topictide.analysis.topic_set import TopicSet
from topictide.arrays import Doubles, Ints
from topictide.text.phrases import Phrases
from topictide.text.words import WordList

_LABEL_TERMS, _LABEL_CANDIDATES = 3, 20
_LIFT_WEIGHT = 0.4  # Sievert and Shirley's relevance, at their lambda of 0.6
_SHORTEST_STEM = 4  # letters
_SPARE_WORDS = 30  # looked at beyond those asked for, as phrases use some up
_PHRASE_SHARE = 0.3  # of its rarer word's uses in the topic, that a phrase must have
_USED_UP = 0.5  # of a word's uses in the topic: with so many in phrases, it is not shown alone


class Term(NamedTuple):
    """A word or a phrase."""

    text: str
    probability: float  # within the topic
    overall: float  # in all text
    words: tuple[str, ...]


def rows_of_parts(topics: TopicSet, phrase: str) -> Ints:
    """A phrase has no row of its own. These are of its known words."""
    rows = topics.table.find(WordList.of(phrase.replace("-", " ").split()))
    return rows[rows >= 0]


def rarest_word(topics: TopicSet, phrase: str) -> str | None:
    """The known word whose uses come closest to the phrase's."""
    if not len(rows := rows_of_parts(topics, phrase)):
        return None
    uses = topics.likes[rows][:, : len(topics.totals)] @ topics.totals
    return topics.table.words.take(rows[[uses.argmin()]]).strings()[0]


def terms_of(topics: TopicSet, column: int, most: int, phrases: Phrases | None) -> list[Term]:
    """The likeliest first."""
    rows = topics.top_rows(column, most + (most + _SPARE_WORDS if phrases else 0))
    likes = topics.likes[rows][:, : len(topics.totals)].astype(np.float64)
    sizes = (topics.totals + 1e-9) / (topics.totals + 1e-9).sum()
    words = topics.table.words.take(rows).strings()
    terms = [
        Term(word, probability, overall, (word,))
        for word, probability, overall in zip(
            words, likes[:, column].tolist(), (likes @ sizes).tolist(), strict=True
        )
    ]
    if phrases:
        terms = _with_phrases(terms, likes, sizes, column, phrases)
    return terms[:most]


def worded(
    topics: TopicSet, column: int, most: int, phrases: Phrases | None
) -> tuple[list[Term], str]:
    """The likeliest terms, and the label, in which no word comes twice in any form."""
    candidates = terms_of(topics, column, _LABEL_CANDIDATES, phrases)
    ranked = sorted(candidates, key=lambda each: -each.probability / each.overall**_LIFT_WEIGHT)
    label: list[Term] = []
    for repeats in (_are_kin, str.__eq__):  # a topic may have nothing but kin to offer
        for term in ranked:
            said = (word for each in label for word in each.words)
            if len(label) < _LABEL_TERMS and not any(starmap(repeats, product(said, term.words))):
                label.append(term)
    terms = (
        candidates[:most] if most <= _LABEL_CANDIDATES else terms_of(topics, column, most, phrases)
    )
    return terms, topics.shaping.names.get(column) or ", ".join(term.text for term in label)


def _are_kin(one: str, other: str) -> bool:
    """Whether they differ only in their endings, as "ukraine" and "ukrainian" do."""
    stem = max(_SHORTEST_STEM, min(len(one), len(other)) - 1)
    return one[:stem] == other[:stem] and (one == other or (one + other).isalpha())


def _with_phrases(
    words: list[Term], likes: Doubles, sizes: Doubles, column: int, phrases: Phrases
) -> list[Term]:
    places = {term.text: place for place, term in enumerate(words)}

    possible = [
        phrase
        for word in places
        for phrase in phrases.by_first_word.get(word, ())
        if phrase.words[-1] in places
    ]
    if not possible:
        return words
    # A phrase's uses fall to the topics that like all of its words. The product of their likes
    # finds its home, but leaves nothing for the topics that use it in passing. The least of them
    # finds those.
    parts = [[places[word] for word in each.words if word in places] for each in possible]
    longest, likes = max(map(len, parts)), np.append(likes, np.ones_like(likes[:1]), axis=0)
    by_part = likes[np.array([its + [-1] * (longest - len(its)) for its in parts]).T]
    room, liking = by_part.min(axis=0), by_part.prod(axis=0)
    lifts = np.maximum(*(each[:, column] / (each @ sizes) for each in (room, liking)))
    found = []
    for phrase, its, lift, most in zip(
        possible, parts, lifts.tolist(), room[:, column].tolist(), strict=True
    ):
        first, last = words[its[0]].overall, words[its[-1]].overall
        overall = (first * phrase.share_of_first * last * phrase.share_of_last) ** 0.5
        probability = min(overall * lift, most)
        if probability >= _PHRASE_SHARE * words[max(its)].probability:  # that of its rarest word
            found.append(Term(phrase.text, probability, overall, phrase.words))
    # A phrase of three words goes before those of two within it, if it has most of their uses.
    found.sort(key=lambda term: -term.probability * (len(term.words) - 1) ** 0.7)
    left, kept = {term.text: term.probability for term in words}, list[Term]()
    for term in found:
        own = [word for word in term.words if word in places]
        has_room = min(left[word] for word in own) >= 0.6 * term.probability
        if has_room and not any(len(set(term.words) & set(other.words)) > 1 for other in kept):
            kept.append(term)
            for word in own:
                left[word] -= term.probability
    kept += [term for term in words if left[term.text] > (1 - _USED_UP) * term.probability]
    return sorted(kept, key=lambda term: -term.probability)
