"""Obeys a request in chat to forget: finds the facts that it means, and hides them."""

import numpy as np
from numpy.typing import NDArray

from ..models.embedders import Floats
from ..storage.tombstones import Tombstone
from ..text.keywords import keywords
from .extraction.findings import ForgetRequest
from .index import speaker_code
from .ledger import Ledger

_ON_TOPIC = 0.42
_BEST_GUESS = 0.35

Mask = NDArray[np.bool_]


def obey(request: ForgetRequest, ledger: Ledger) -> None:
    seq = request.utterance.source.seq
    if request.encoded:
        ledger.outcome.tombstones.append(Tombstone.over(request.topic, seq))
    chosen = np.flatnonzero(_meant(request, ledger)).tolist()
    while chosen:
        for n in chosen:
            ledger.hide(n)
            ledger.outcome.tombstones.append(Tombstone.over(ledger.rows[n].text, seq, ledger.rows[n].id))
        gone = {ledger.rows[n].id for n in chosen}
        former = np.flatnonzero(ledger.former & ledger.visible).tolist()
        chosen = [n for n in former if ledger.rows[n].replaced_by in gone]  # earlier values are on the same topic
        if not (request.topic or request.everything):
            for n in chosen:  # only the statement was taken back, so what it replaced holds again
                ledger.set_successor(n, None)
            return


def _meant(request: ForgetRequest, ledger: Ledger) -> Mask:
    said, columns = request.utterance, ledger.index.columns
    # What was added directly has no speaker, and what was said after the request is not covered by it.
    own: Mask = ledger.visible & (columns.speakers == speaker_code(said.speaker)) & (columns.seqs <= said.source.seq)
    if request.everything:
        return own
    if request.encoded:
        return _on_topic(request.topic, request.encoded.vector, own, ledger)
    just_said: Mask = own & (columns.seqs == said.source.seq)
    return just_said if just_said.any() else own & (columns.seqs == said.earlier_seq)


def _on_topic(topic: str, vector: Floats, own: Mask, ledger: Ledger) -> Mask:
    keys = set(keywords(topic))
    matched = np.zeros(len(own))
    for key in keys:
        matched[ledger.index.keywords.holders(key)] += 1 / len(keys)
    similarity = np.where(own, ledger.similarity(vector), 0)
    slot = np.vecdot(ledger.index.columns.slots, ledger.heads.judge("slot", vector[None])[0, 1:])
    by_meaning = similarity >= max(_ON_TOPIC, 0.85 * similarity.max(initial=0))
    found: Mask = own & ((matched > 0.6) | by_meaning | ((slot > 0.5) & (similarity > 0.2)))
    closeness = similarity + 0.2 * matched
    return found if found.any() else own & (closeness >= closeness[own].max(initial=_BEST_GUESS))
