"""German grammar: declension, conjugation, negation and the three places of the verb."""

from tools.starter_corpus.syntax import Case, Clause, Complement, Nominal, NounPhrase, Object, Tense
from tools.starter_corpus.words import NUMBERS, POSSESSIVES, VERBS, WILL, GermanVerb, Pronoun, Word

# Nominative, accusative and dative.
ARTICLES = {
    "der": ("der", "den", "dem"),
    "die": ("die", "die", "der"),
    "das": ("das", "das", "dem"),
    "plural": ("die", "die", "den"),
}
STRONG_ENDINGS = {
    "der": ("er", "en", "em"),
    "die": ("e", "e", "er"),
    "das": ("es", "es", "em"),
    "plural": ("e", "e", "en"),
}
WEAK_ENDINGS = {
    "der": ("e", "en", "en"),
    "die": ("e", "e", "en"),
    "das": ("e", "e", "en"),
    "plural": ("en", "en", "en"),
}
ADJECTIVE_STEMS = {"müde": "müd", "teuer": "teur", "dunkel": "dunkl"}
CONTRACTIONS = {"in dem": "im", "in das": "ins", "an dem": "am", "zu dem": "zum", "zu der": "zur"}
AUXILIARIES = {"hat": VERBS["have"].german, "ist": VERBS["be"].german}


def statement(clause: Clause) -> str:
    finite, final = _verbs(clause)
    return _join(nominal(clause.subject), finite, _middle(clause), final)


def inverted(clause: Clause) -> str:
    """Verb before subject: a question, or a statement that something else has opened."""
    finite, final = _verbs(clause)
    return _join(finite, nominal(clause.subject), _middle(clause), final)


def subordinate(clause: Clause) -> str:
    finite, final = _verbs(clause)
    verbs = final + finite if final == clause.verb.german.prefix else f"{final} {finite}"
    return _join(nominal(clause.subject), _middle(clause), verbs)


def command(clause: Clause) -> str:
    return _join(clause.verb.german.imperative, _middle(clause), clause.verb.german.prefix)


def nominal(phrase: Nominal, case: Case = Case.NOMINATIVE, *, negated: bool = False) -> str:
    if isinstance(phrase, Pronoun):
        return phrase.german[case]
    gender = "plural" if phrase.plural else phrase.noun.gender
    determiner, shows_case = _determiner("no" if negated else phrase.determiner, gender, case)
    adjective = ""
    if phrase.adjective:
        # The case is shown once: by the determiner if it can, otherwise by the adjective.
        endings = WEAK_ENDINGS if shows_case else STRONG_ENDINGS
        stem = ADJECTIVE_STEMS.get(phrase.adjective.german, phrase.adjective.german)
        adjective = stem + endings[gender][case]
    return _join(determiner, adjective, _noun(phrase, case))


def _determiner(english: str, gender: str, case: Case) -> tuple[str, bool]:
    """The determiner, and whether its ending shows the case."""
    if english == "the":
        return ARTICLES[gender][case], True
    ending = STRONG_ENDINGS[gender][case]
    if english == "this":
        return "dies" + ending, True
    stem = {"a": "ein", "no": "kein", **POSSESSIVES}.get(english)
    if stem is None:
        return NUMBERS.get(english, ""), False
    if ending == "es" or (gender == "der" and case is Case.NOMINATIVE):
        return stem, False
    return stem + ending, True


def _noun(phrase: NounPhrase, case: Case) -> str:
    word = phrase.head.german
    if phrase.plural:
        return word + "n" if case is Case.DATIVE and word[-1] not in "ns" else word
    if "weak" in phrase.noun.tags and case is not Case.NOMINATIVE:
        return word + ("n" if word.endswith(("e", "er", "ar")) else "en")
    return word


def _verbs(clause: Clause) -> tuple[str, str]:
    """The finite verb, and the infinitive, participle or prefix that closes the clause."""
    verb, subject = clause.verb.german, clause.subject
    modal = WILL if clause.tense is Tense.FUTURE else clause.modal
    if modal:
        return _present(modal.german, subject), verb.prefix + verb.infinitive
    if clause.tense is not Tense.PAST:
        return _present(verb, subject), verb.prefix
    if verb.auxiliary:
        return _present(AUXILIARIES[verb.auxiliary], subject), verb.past
    if subject.plural:
        return verb.past.removesuffix("e") + "en", ""
    return verb.past + ("st" if subject.person == 2 else ""), ""


def _present(verb: GermanVerb, subject: Nominal) -> str:
    if subject.plural:
        return "sind" if verb.infinitive == "sein" else verb.infinitive
    return verb.singular[subject.person - 1]


def _middle(clause: Clause) -> str:
    """What stands between the verbs: definite objects, the time, the negation, then the rest."""
    early = [part for part in clause.complements if _is_definite_object(part)]
    late = [part for part in clause.complements if part not in early]
    with_kein = clause.negated and any(map(_takes_kein, late))
    return _join(
        *map(_complement, early),
        clause.time.german if clause.time else "",
        "nicht" if clause.negated and not with_kein else "",
        *(_complement(part, negated=with_kein and _takes_kein(part)) for part in late),
    )


def _is_definite_object(part: Complement) -> bool:
    if isinstance(part, Word) or part.preposition or part.case is Case.NOMINATIVE:
        return False
    return not _takes_kein(part)


def _takes_kein(part: Complement) -> bool:
    if not isinstance(part, Object) or part.preposition:
        return False
    return isinstance(part.nominal, NounPhrase) and part.nominal.indefinite


def _complement(part: Complement, *, negated: bool = False) -> str:
    if isinstance(part, Word):
        return part.german
    words = nominal(part.nominal, part.case, negated=negated)
    if not part.preposition:
        return words
    first, _, rest = words.partition(" ")
    opening = f"{part.preposition.german} {first}"
    return _join(CONTRACTIONS.get(opening, opening), rest)


def _join(*words: str) -> str:
    return " ".join(filter(None, words))
