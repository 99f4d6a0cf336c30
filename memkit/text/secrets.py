"""Finds passwords, keys, card numbers and codes, so that they never outlive the transcript."""

import re

REDACTED = "[secret]"

_PASSWORD = (
    r"pass(?:word|wd|phrase|code|key)s?|pwd?|mot de passe|contraseña|passwort|kennwort|senha|wachtwoord|hasło|пароль"
)
_KEY = (
    r"(?:api|access|auth|bearer|secret|private|licen[cs]e|product|recovery|encryption|wi-?fi|network|session|refresh)"
    r"[ _-]?(?:key|token)|(?:client|app|webhook|signing)[ _-]secret|credentials?|creds"
)
_PHRASE = (
    r"pass ?phrase|(?:seed|recovery|backup|secret) (?:phrase|words)|mnemonic|(?:security|secret) (?:answer|question)"
    r"|memorable word"
)
_CODE = (
    r"pins?|cv[vc]2?|otp|2fa|ssn|social security|passport (?:number|no)|national insurance|iban|combination|combo"
    r"|(?:account|routing|card) (?:number|no)|key ?(?:safe|pad)|lock ?box|passcode"
    r"|(?<!zip )(?<!post )(?<!postal )(?<!area )(?<!error )(?<!status )(?<!exit )(?<!course )(?<!booking )"
    r"(?<!confirmation )(?<!reservation )(?<!promo )(?<!discount )"
    r"(?<!write )(?<!writing )(?<!wrote )(?<!review )(?<!source )(?<!to )(?<!of )(?<!i )codes?"
)
_FILLER = r"(?:(?:now|still|just|currently|actually|literally|set to|changed to)\s{1,3}){0,2}"
_ASSIGNED = rf"(?:[\"']?\s{{0,3}}[:=]\s{{0,3}}|(?:'s|\b(?:is|was|are|to|est|es|ist|è|é))\b:?\s{{1,3}}){_FILLER}"
_VALUE = r"\"[^\"\n]{1,200}\"|'[^'\n]{1,200}'|(?:[A-Za-z]{1,20} (?!(?:and|but|so|or)\b)){0,4}\S{0,200}[^\s,.;?]"
_MIXED_VALUE = r"(?=\S{0,200}[\d!@#$%^&*_]\S)(?=\S{0,200}[A-Za-z])\S{5,200}[^\s,.;?]|[A-Za-z-]{3,200}\d\b"
# Words that describe a password instead of giving it.
_DESCRIPTION = (
    r"(?:not|no|too|so|very|an?|the|my|in|on|be|being|always|never|use|log|get|keep|store|stored|saved)\s"
    r"|(?:wrong|incorrect|invalid|expired|weak|strong|required|missing|rejected|reset|correct|long|short|work\w*)"
    r"(?:[,.?]|$|\s(?:and|but|so|or|for|in|on|again|every|when)\b)"
)

# Where a pattern has a group named `secret`, only that group goes; otherwise the whole match does.
_PATTERNS = [
    re.compile(pattern, flags)
    for pattern, flags in (
        (r"-----BEGIN [A-Z ]{0,40}PRIVATE KEY[A-Z ]{0,10}-----.*?(?:-----END [A-Z ]{0,60}-----|\Z)", re.DOTALL),
        (r"://[^\s:/@]{0,100}:(?P<secret>[^\s/]{1,200})@", 0),
        (r"\b(?:(?:sk|pk|rk|gh[pousr]|github_pat|glpat|xox[a-z]|hf|npm|whsec)[-_]|AKIA|AIza|eyJ)[\w.-]{12,}", 0),
        (rf"\b(?:{_PHRASE})\b[^.\n:=]{{0,40}}?{_ASSIGNED}(?!{_DESCRIPTION})(?P<secret>[^.,;?\n]{{1,300}})", re.I),
        (
            rf"(?<![a-z])(?:{_PASSWORD}|{_KEY})(?![a-z])(?! managers?\b)"
            rf"(?:\s(?:(?:for|on|of|at|to|de|du|für)\s[^\n:=.,?]{{0,50}}?|\S{{1,20}}\s)??|(?=[\"':=]))"
            rf"{_ASSIGNED}(?!{_DESCRIPTION})(?P<secret>{_VALUE})",
            re.I,
        ),
        (rf"\b(?:{_PASSWORD}|{_KEY}|token|log ?in)\b[^\n.?]{{0,40}}?(?<![\w@.-])(?P<secret>{_MIXED_VALUE})", re.I),
        # Named first, and then given as a run of words or on a line of its own.
        (rf"\b(?:{_PHRASE})\b(?s:.){{0,200}}?\b(?P<secret>(?:[a-z]{{3,8}},? ){{11,23}}[a-z]{{3,8}})\b", re.I),
        (rf"\b(?:{_PASSWORD}|{_KEY})\b[^\n]{{0,80}}\n\s{{0,3}}(?P<secret>\S{{4,200}}) ?\r?$", re.I | re.M),
        (rf"\b(?:{_PASSWORD})\s(?P<secret>\d{{4,40}}|\"[^\"\n]{{1,200}}\")", re.I),
        (rf"(?<!\S)(?P<secret>\S{{4,200}})\s(?:is|as)\s(?:my|the|our)\s(?:\S{{1,20}}\s)?(?:{_PASSWORD}|pin)\b", re.I),
        (r"(?:token|secret|key)[\"']?\s?(?:=|:(?=\s?\S{12}))\s?(?P<secret>\S{6,})", re.I),
        (r"(?:密码|密碼|パスワード|暗証番号|비밀번호)[^\n!-~]{0,6}[:=]?\s?(?P<secret>[!-~]{4,})", 0),
        (
            rf"\b(?:{_CODE})\b(?:(?! (?:since|in|from) (?:19|20))[^\n.?\d]){{0,40}}?"
            r"(?P<secret>\b(?=(?:[A-Z]{0,4}[ -]?\d){3})[A-Z]{0,4}\d"
            r"(?:[ -]?(?:\d|(?-i:[A-Z]{1,4})(?=[ -]?\d))){2,40}\w{0,20})",
            re.I,
        ),
        (r"\b(?P<secret>\d{4,8}) is (?:my|the|your) (?:\S{1,20} ){0,2}code\b", re.I),
        (r"(?<![\w+-])(?:[2-6]\d{3}[ -]?(?:\d{4}[ -]?\d{4}[ -]?\d{4}|\d{6}[ -]?\d{4,5})|\d{3}-\d\d-\d{4})(?![\w-])", 0),
        (r"\b[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){3,7}(?: ?[A-Z\d]{1,3})?\b", 0),
    )
]
_LONG_TOKEN = re.compile(r"[\w+=-]{20,}", re.ASCII)
_CLASS_CHANGE = re.compile(r"[a-z][A-Z]|[A-Za-z]\d|\d[A-Za-z]")
_UUID = re.compile(r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}", re.I)
# Most prose has nothing that any pattern needs, and skips them all.
_SUSPECT = re.compile(
    rf"[\d=]|://|-----|\S{{16}}|[\u3040-\ud7af]|{_PASSWORD}|{_PHRASE}|key|token|secret|cred|log ?in|pin"
)
_ASKS_FOR_SECRET = re.compile(rf"\b(?:{_PASSWORD}|{_KEY}|{_PHRASE}|{_CODE}|token)\b", re.I)


def redact(text: str) -> str:
    if not _SUSPECT.search(text.lower()):
        return text
    for pattern in _PATTERNS:
        text = pattern.sub(_hide, text)
    return _LONG_TOKEN.sub(_hide_if_random, text)


def asks_for_secret(question: str) -> bool:
    """Whether a bare reply to this question would itself be a secret."""
    return bool(_ASKS_FOR_SECRET.search(question))


def redact_reply(text: str, previous: str) -> str:
    """Redact a message, knowing what was said just before it."""
    bare = len(text) < 100 and len(text.split()) <= 4
    return REDACTED if bare and asks_for_secret(previous[-200:]) else redact(text)


def _hide(match: re.Match[str]) -> str:
    start, end = match.span("secret" if "secret" in match.re.groupindex else 0)
    return match.string[match.start() : start] + REDACTED + match.string[end : match.end()]


def _hide_if_random(match: re.Match[str]) -> str:
    token = match[0]
    random = any(map(str.isdigit, token)) and len(_CLASS_CHANGE.findall(token)) >= 5 and not _UUID.fullmatch(token)
    return REDACTED if random else token
