"""Which plural forms a language has, and what is translated to get each of them."""

import dataclasses
import functools
import gettext
import re
from dataclasses import dataclass

from transformer.localisation.protection.codes import arguments
from transformer.text.languages import Language
from transformer.text.segments import Entry, Segment

CATEGORIES = "zero", "one", "two", "few", "many", "other"  # Unicode's (CLDR), in their order
MILLION = 1_000_000  # which has a form of its own in French and Spanish
FRACTION = -1  # stands for the numbers of a form that no whole number has
USUAL_COUNT = 25  # for any plural. Models spell smaller numbers out.
_SAMPLES = [*range(200), MILLION]  # enough to tell the categories of any language apart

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


@dataclass(frozen=True)
class Plurals:
    """A plural rule: the sample numbers that each form serves, and the forms' CLDR names."""

    numbers: list[list[int]]
    categories: tuple[str, ...] = ()  # gettext's forms have none

    @classmethod
    def of_gettext(cls, rule: str) -> "Plurals | None":
        if not (found := re.search(r"nplurals\s*=\s*(\d)\s*;\s*plural\s*=([^;]+)", rule)):
            return None
        try:
            forms = list(map(gettext.c2py(found[2].strip()), _SAMPLES))
        except (ValueError, ArithmeticError):
            return None
        numbers = [
            [n for n, form in zip(_SAMPLES, forms, strict=True) if form == i]
            for i in range(int(found[1]))
        ]
        return cls(numbers) if sum(map(len, numbers)) == len(forms) else None

    @property
    def singular(self) -> int:
        return next(i for i, numbers in enumerate(self.numbers) if 1 in numbers)

    @property
    def everyday_forms(self) -> list[int]:
        """The forms that serve more than millions and fractions."""
        return [i for i, numbers in enumerate(self.numbers) if set(numbers) - {MILLION}]

    def served_by(self, form: int) -> frozenset[int]:
        return frozenset(self.numbers[form] or [FRACTION])

    def segment(self, form: int, singular: Segment | None, plural: Segment) -> Segment:
        """Return what to translate for a form, given the source's singular and plural.

        A form that serves 21 as well as 1 needs the placeholders of the plural.
        """
        if singular and form == self.singular and len(self.numbers) > 1:
            has, needs = (arguments(s.shown(s.text)) for s in (singular, plural))
            if has == needs or (self.numbers[form] == [1] and has < needs):
                return dataclasses.replace(singular, count="1")
        number = min(self.served_by(form), key=lambda n: (n <= 1, n <= 0, n))
        everyday = self.everyday_forms
        is_only_plural = len(everyday) == 1 or (len(everyday) == 2 and form != self.singular)
        if is_only_plural and form in everyday and USUAL_COUNT in self.numbers[form]:
            return dataclasses.replace(plural, count=str(USUAL_COUNT))  # any entry of a memory fits
        count = "1.5" if number == FRACTION else str(number)
        return dataclasses.replace(plural, form=number, count=count)

    def entries(
        self, singular: str, plural: str, forms: dict[int, str], context: str | None = None
    ) -> list[Entry]:
        """Return a pair for the singular, a pair for the plural, and an entry for each form.

        The plural's pair has the first later form with the same placeholders. A language with one
        form, such as Japanese, uses that.
        """
        later = [
            form
            for form in self.everyday_forms
            if form != self.singular and form in forms and max(self.numbers[form]) > 1
        ]
        texts = [forms.get(form, "") for form in later or [self.singular]]
        best = min(texts, key=lambda text: arguments(text) != arguments(plural))
        entries = [Entry(singular, forms.get(self.singular, ""), context)]
        entries.append(Entry(plural, best, context))
        for form in forms.keys() & range(len(self.numbers)):
            entries.append(Entry(plural, forms[form], context, self.served_by(form)))
        return entries


ENGLISH_PLURALS = Plurals([[1], [0, *_SAMPLES[2:]]], ("one", "other"))


@functools.lru_cache(maxsize=256)
def cldr_plurals(language: str | None, ordinal: bool = False) -> Plurals | None:
    """Return Unicode's rule for a language, or None if it has none."""
    from babel import Locale, UnknownLocaleError

    if not language:
        return None
    try:
        locale = Locale.parse(Language(language).base)
    except (UnknownLocaleError, ValueError):
        return None
    rule = locale.ordinal_form if ordinal else locale.plural_form
    categories = tuple(name for name in CATEGORIES if name in rule.tags or name == "other")
    return Plurals([[n for n in _SAMPLES if rule(n) == name] for name in categories], categories)
