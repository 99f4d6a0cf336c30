from tests.support.talk import Talk

RUSSIAN = ("Я увлекаюсь скалолазанием. Мою лучшую подругу зовут Варвара.", "Как зовут мою лучшую подругу?", "Варвара")
JAPANESE = ("私の趣味は陶芸です。親友の名前は健太です。", "私の親友の名前は何ですか？", "健太")
FRENCH = ("Je travaille comme boulanger. Mon chien s'appelle Pistache.", "Comment s'appelle mon chien ?", "Pistache")


def test_the_default_keeps_facts_in_other_languages_as_they_were_written(memory, clock):
    for said, _, name in (RUSSIAN, JAPANESE, FRENCH):
        talk = Talk(memory, clock, name)
        talk.say(said)
        assert len(talk.facts()) == 2
        assert all(fact.text in said for fact in talk.facts())
        assert name in memory.search(name, user_id=name)[0].text


def test_the_multilingual_embedder_extracts_ranks_and_gates(open_memory, clock):
    memory = open_memory(embedder="multilingual")
    for said, question, name in (RUSSIAN, JAPANESE, FRENCH):
        talk = Talk(memory, clock, name)
        talk.say(said, "…", "Спасибо! ありがとう。Merci beaucoup !")
        assert len(talk.facts()) == 2
        assert name in talk.prompt(question).facts[0].text
        assert name in talk.injected("What is my best friend or my dog called?")
        assert talk.injected("フランスの首都はどこですか？") == talk.injected("Сколько будет 12 умножить на 7?") == ""
