"""Split text into words and match it with the query, in tensor operations that also run in ONNX.

Text comes as Unicode code points, so serving needs no tokenizer. A word is its hash, which lets words that
training never saw match each other.
"""

import unicodedata
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from ltr.columns.bags import sum_by, take, with_width

_SEPARATOR, _LETTER, _DIGIT, _UNSPACED, _ACCENT = range(5)
_ACCENTS = range(0x300, 0x370)
# Scripts that put no spaces between words: Thai and Lao, Myanmar, Khmer, and Chinese and Japanese.
_UNSPACED_SCRIPTS = (range(0xE00, 0xF00), range(0x1000, 0x10A0), range(0x1780, 0x1800), range(0x2E80, 0xA000))
_PRIME = 2**31 - 1
_MULTIPLIERS = torch.tensor([pow(48_271, 7 * index + 3, _PRIME) for index in range(32)])
_STEM_LETTERS = 5
_TRIGRAM_BUCKETS = 4096
_BM25_K1, _BM25_B = 1.2, 0.75
MATCH_FEATURES = 18


class Words(NamedTuple):
    """Of some texts, with 0 for padding."""

    words: Tensor  # [texts, words]
    stems: Tensor  # [texts, words], the hashes of the words' first letters
    is_number: Tensor  # [texts, words]
    trigrams: Tensor  # [texts, characters], the bucket of the trigram around each character
    word_index: Tensor  # [texts, characters], counted from 1


@cache
def make_alphabet() -> np.ndarray:
    """For each code point up to U+FFFF, 8 times its lower-case form without accents, plus its class.

    A model stores this table, because Unicode's own grows with each release of Python.
    """
    table = np.zeros(1 << 16, np.int32)
    for code, char in enumerate(map(chr, range(len(table)))):
        if (category := unicodedata.category(char)[0]) in "LMN":
            decomposed, composed = (unicodedata.normalize(form, char) for form in ("NFKD", "NFKC"))
            plain = composed if len(composed) == 1 else char
            if all(ord(mark) in _ACCENTS for mark in decomposed[1:]):
                plain = decomposed[0]
            table[code] = 8 * ord(plain.casefold()[0]) + (_DIGIT if category == "N" else _LETTER)
    for script in _UNSPACED_SCRIPTS:
        table[script] = np.where(table[script] > 0, table[script] // 8 * 8 + _UNSPACED, 0)
    table[_ACCENTS], table[-1] = _ACCENT, _UNSPACED  # The last entry stands for all beyond, such as emoji.
    return table


def split_words(text: Tensor, alphabet: Tensor, characters: int, words: int) -> Words:
    """From code points `[texts, any]`. Each character of an unspaced script is a word, and so is a number."""
    text = with_width(text, characters).long()
    entries = take(alphabet, text.clamp(max=len(alphabet) - 1)).long()
    entries = torch.where(text < len(alphabet), entries, 8 * text + _UNSPACED)
    is_kept = (entries != _ACCENT).long()
    entries = sum_by(is_kept.cumsum(1) * is_kept, entries, characters)
    codes, classes = entries >> 3, entries & 7

    inside = (classes != _SEPARATOR).long()
    starts = inside * ((classes != _previous(classes)) | (classes == _UNSPACED))
    index = starts.cumsum(1) * inside
    index = index * (index <= words)
    columns = torch.arange(characters)
    offsets = columns - pad(sum_by(index, columns * starts, words), (1, 0)).gather(1, index)
    terms = codes * take(_MULTIPLIERS, offsets & (len(_MULTIPLIERS) - 1))
    hashes, stems = (
        sum_by(index, each, words) % _PRIME for each in (terms, terms * (offsets < _STEM_LETTERS))
    )
    mixed = _previous(codes) * 961_748_941 + codes * 1_548_586_379 + _next(codes) * 472_882_049
    trigrams = (mixed >> 12) & (_TRIGRAM_BUCKETS - 1)
    return Words(
        hashes, stems, sum_by(index, (classes == _DIGIT).long(), words) > 0, (trigrams + 1) * inside, index
    )


def match(
    query: Words, doc: Words, query_idf: Tensor, doc_idf: Tensor, mean_length: float
) -> tuple[Tensor, Tensor]:
    """`MATCH_FEATURES` float64 features for each row, and which of the query's words the document has."""
    asked, present = (query.words > 0).double(), (doc.words > 0).double()
    same = ((query.stems[:, :, None] == doc.stems[:, None, :]) & (doc.words > 0)[:, None, :]).float()
    exact = (query.words[:, :, None] == doc.words[:, None, :]).float().amax(2).double()
    counts, used = same.sum(2).double(), same.amax(1).double()
    found, length, idf = counts.clamp(max=1), present.sum(1), query_idf * asked
    bigrams = (same[:, :-1, :-1] * same[:, 1:, 1:]).amax(2).double()
    saturation = _BM25_K1 * (1 - _BM25_B + _BM25_B * length / mean_length)

    # The share of a word's trigrams that the document has forgives typos, plurals and compounds.
    has_trigram = torch.zeros(length.shape[0], _TRIGRAM_BUCKETS + 1, dtype=torch.uint8).scatter(
        1, doc.trigrams, 1
    )
    letters = (query.word_index > 0).double()
    hits = has_trigram.gather(1, query.trigrams).double() * letters
    fuzzy = sum_by(query.word_index, hits, asked.shape[1]) / sum_by(
        query.word_index, letters, asked.shape[1]
    ).clamp(min=1)

    is_last, positions = asked - _next(asked), torch.arange(1, present.shape[1] + 1).double()
    last_word_at = ((same * is_last.float()[:, :, None]).amax(1).double() * positions).amax(1)
    features = [
        (idf * counts / (counts + saturation[:, None])).sum(1),  # BM25
        *(_share(matched, asked) for matched in (exact, found)),
        *(_share(matched, idf) for matched in (found, fuzzy)),
        _share(hits, letters),
        _share(bigrams, asked[:, 1:]),
        *(_share(used, weights) for weights in (present, doc_idf * present)),
        *(((1 - fuzzy) * weights).amax(1) for weights in (asked, idf)),  # The worst miss.
        ((1 - exact) * query.is_number.double()).sum(1),
        fuzzy[:, 0],
        _share(fuzzy, is_last),
        (used * positions + (1 - used) * (length[:, None] + 1)).amin(1),  # Where the matches lie.
        _share(positions, used) / length.clamp(min=1),
        length - (used * positions).amax(1),
        (length - last_word_at) / length.clamp(min=1),
    ]
    return torch.stack(features, 1), found


def _share(part: Tensor, weights: Tensor) -> Tensor:
    return (part * weights).sum(1) / weights.sum(1).clamp(min=1e-9)


def _previous(values: Tensor) -> Tensor:
    return pad(values, (1, 0))[:, :-1]


def _next(values: Tensor) -> Tensor:
    return pad(values, (0, 1))[:, 1:]
