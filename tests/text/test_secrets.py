import pytest

from memkit.text.secrets import REDACTED, redact, redact_reply


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("my password is hunter2", "hunter2"),
        ("My password is sunflower.", "sunflower"),
        ("the password for the staff portal is Mango!Tree9", "Mango"),
        ("I changed my password to blue-heron-51 today", "heron"),
        ("pw: letmein", "letmein"),
        ("DB_PASSWORD=swordfish", "swordfish"),
        ('{"password": "open sesame"}', "sesame"),
        ("I log in with admin / Tr0ub4dor", "Tr0ub4dor"),
        ("I use Kestrel99 as my password", "Kestrel99"),
        ("my passphrase is correct horse battery staple", "staple"),
        ("my seed phrase is apple river stone cloud lamp tiger", "tiger"),
        ("the answer to my security question is Marzipan", "Marzipan"),
        ("Are these recovery words in order?\n" + "apple river stone cloud lamp tiger " * 2, "tiger"),
        ("Is this password any good?\nmarmalade", "marmalade"),
        ("the key is sk-test-notarealkeyatall", "notareal"),
        ("it fails with Zx81Kq0pLm93Vb72Nc45Rt here", "Zx81"),
        ("deploy token 9f8e7d6c5b4a", "9f8e7d"),
        ("postgres://app:made-up-word@db.example/shop", "made-up-word"),
        ("-----BEGIN RSA PRIVATE KEY-----\nabcdef\n-----END RSA PRIVATE KEY-----", "abcdef"),
        ("card 5555 5555 5555 4444 expires soon", "4444"),
        ("amex 378282246310005", "378282"),
        ("the CVV is 318", "318"),
        ("our alarm code is 4-4-1-9", "1-9"),
        ("The key safe opens with 2846", "2846"),
        ("739204 is my verification code", "739204"),
        ("SSN 078-05-1120", "1120"),
        ("pay into GB33 BUKB 2020 1555 5555 55", "1555"),
        ("mon mot de passe est tournesol", "tournesol"),
        ("我的密码是abc12345", "abc12345"),
    ],
)
def test_a_secret_is_removed(text, secret):
    assert secret not in redact(text)


@pytest.mark.parametrize(
    "text",
    [
        "I always forget my password.",
        "My password is too weak, apparently.",
        "My password manager is Bitwarden.",
        "My phone number is 07700 900123.",
        "My zip code is 94110 and my booking code is QX5512.",
        "My case is QX-5512, order 123e4567-e89b-12d3-a456-426614174000.",
        "I have been writing code since 2004.",
        "I write code at a company with 1200 staff.",
        "I broke my hip and have had a pin in it since 2019.",
        "The key is practising for 30 minutes a day.",
        "Our 3 kids passed their exams.",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert redact(text) == text


def test_a_bare_reply_is_a_secret_only_if_one_was_asked_for():
    assert redact_reply("marigold", "What is your password?") == REDACTED
    assert redact_reply("marigold", "What is your favourite flower?") == "marigold"
