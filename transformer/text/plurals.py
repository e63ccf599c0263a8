"""The plural rule that a new gettext catalogue gets."""

from transformer.text.languages import Language

# Those of gettext's msginit. Unicode's rules, which Babel follows, have since gained forms that
# existing catalogues lack, such as a third one for millions in French.
_RULES = {
    "ja ko vi": "nplurals=1; plural=0;",
    "bg da de el en eo es et fi fo he hu it nb nl nn no pt sv tr": "nplurals=2; plural=(n != 1);",
    "fr pt-BR": "nplurals=2; plural=(n > 1);",
    "be hr ru sr uk": "nplurals=3; plural=(n%10==1 && n%100!=11 ? 0 : "
    "n%10>=2 && n%10<=4 && (n%100<10 || n%100>=20) ? 1 : 2);",
    "cs sk": "nplurals=3; plural=(n==1) ? 0 : (n>=2 && n<=4) ? 1 : 2;",
    "ga": "nplurals=3; plural=n==1 ? 0 : n==2 ? 1 : 2;",
    "lt": "nplurals=3; plural=(n%10==1 && n%100!=11 ? 0 : "
    "n%10>=2 && (n%100<10 || n%100>=20) ? 1 : 2);",
    "lv": "nplurals=3; plural=(n%10==1 && n%100!=11 ? 0 : n != 0 ? 1 : 2);",
    "pl": "nplurals=3; plural=(n==1 ? 0 : n%10>=2 && n%10<=4 && (n%100<10 || n%100>=20) ? 1 : 2);",
    "ro": "nplurals=3; plural=n==1 ? 0 : (n==0 || (n%100 > 0 && n%100 < 20)) ? 1 : 2;",
    "sl": "nplurals=4; plural=(n%100==1 ? 0 : n%100==2 ? 1 : n%100==3 || n%100==4 ? 2 : 3);",
}
GETTEXT_RULES = {code: rule for codes, rule in _RULES.items() for code in codes.split()}


def gettext_rule(language: Language) -> str | None:
    """Return msginit's rule or, for a language that it lacks, Babel's; None if neither has one."""
    from babel import UnknownLocaleError
    from babel.messages.plurals import get_plural

    if rule := GETTEXT_RULES.get(language.for_clients) or GETTEXT_RULES.get(language.base):
        return rule
    try:
        return get_plural(language.base).plural_forms
    except (UnknownLocaleError, ValueError):
        return None
