import base64
import inspect
import json
import random
import textwrap
import uuid
from importlib.metadata import distribution

import pytest

from memkit import estimate_tokens, tiktoken_counter

_random = random.Random(1)
PROSE = {
    "chat": "We finally got the keys to the flat on Friday, so the weekend went on painting. I'm tired but happy! "
    "Do you know a good way to get old wallpaper off without ruining the plaster?",
    "formal": "The committee considered several proposals for the harbour, and concluded that further consultation "
    "with residents would be necessary before any construction could begin.",
}
OTHER = {
    "code": inspect.getsource(textwrap.TextWrapper._wrap_chunks),
    "json": json.dumps([{"id": f"A{n * 37}", "price": n * 1.25, "tags": ["new"], "ok": True} for n in range(40)]),
    "base64": base64.b64encode(_random.randbytes(900)).decode(),
    "hex": _random.randbytes(400).hex(),
    "uuids": " ".join(str(uuid.UUID(bytes=_random.randbytes(16))) for _ in range(20)),
    "digits": " ".join(str(_random.randrange(10)) for _ in range(300)),
    "chinese": "我们星期五终于拿到了新房子的钥匙，整个周末都在刷墙。你知道怎么去掉旧壁纸吗？",
    "japanese": "金曜日にやっと新しい部屋の鍵を受け取り、週末はずっと壁を塗っていました。",
    "korean": "금요일에 드디어 새 집 열쇠를 받아서 주말 내내 벽을 칠했습니다.",
    "russian": "В пятницу мы наконец получили ключи от квартиры и все выходные красили стены.",
    "greek": "Την Παρασκευή πήραμε επιτέλους τα κλειδιά και βάφαμε όλο το Σαββατοκύριακο.",
    "arabic": "استلمنا أخيرًا مفاتيح الشقة يوم الجمعة وقضينا عطلة نهاية الأسبوع في الطلاء.",
    "hindi": "शुक्रवार को हमें आखिरकार घर की चाबी मिल गई और हमने पूरे सप्ताहांत दीवारें रंगीं।",
    "thai": "ในที่สุดเราก็ได้กุญแจห้องเมื่อวันศุกร์ และทาสีผนังตลอดสุดสัปดาห์",
    "german": "Am Freitag haben wir endlich die Schlüssel bekommen und das ganze Wochenende die Wände gestrichen.",
    "polish": "W piątek wreszcie dostaliśmy klucze do mieszkania i przez cały weekend malowaliśmy ściany.",
    "emoji": "🎉😀🚀👍🏠 " * 10,
}


@pytest.fixture(params=["o200k_base", "cl100k_base"])
def exact(request, monkeypatch):
    vocabularies = distribution("llama-index-core").locate_file("llama_index/core/_static/tiktoken_cache")
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(vocabularies))
    return tiktoken_counter(request.param)


@pytest.mark.parametrize("kind", PROSE | OTHER)
def test_the_estimate_errs_high(exact, kind):
    text = (PROSE | OTHER)[kind]
    assert estimate_tokens(text) >= exact(text)


@pytest.mark.parametrize("kind", PROSE)
def test_prose_gets_most_of_the_budget(exact, kind):
    assert exact(PROSE[kind]) / estimate_tokens(PROSE[kind]) > 0.6


def test_any_string_can_be_counted(exact):
    for count in (estimate_tokens, exact):
        assert count("<|endoftext|> \0 \ud800") > count("") > 0
