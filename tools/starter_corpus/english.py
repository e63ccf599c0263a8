"""English grammar: articles, agreement, auxiliaries and word order."""

from tools.starter_corpus.syntax import Clause, Complement, Nominal, Tense
from tools.starter_corpus.words import VERBS, WILL, Pronoun, Word


def statement(clause: Clause) -> str:
    auxiliary, verb = _verbs(clause, needs_auxiliary=clause.negated)
    if clause.negated:
        auxiliary = "cannot" if auxiliary == "can" else f"{auxiliary} not"
    return _join(nominal(clause.subject), auxiliary, verb, _rest(clause))


def question(clause: Clause) -> str:
    auxiliary, verb = _verbs(clause, needs_auxiliary=True)
    negation = "not" if clause.negated else ""
    return _join(auxiliary, nominal(clause.subject), negation, verb, _rest(clause))


def command(clause: Clause) -> str:
    return _join("do not" if clause.negated else "", clause.verb.english.base, _rest(clause))


def nominal(phrase: Nominal, *, is_object: bool = False) -> str:
    if isinstance(phrase, Pronoun):
        return phrase.english[is_object]
    words = _join(phrase.adjective.english if phrase.adjective else "", phrase.head.english)
    if phrase.determiner == "a" and words[0] in "aeiou":
        return f"an {words}"
    if phrase.determiner == "this" and phrase.plural:
        return f"these {words}"
    return _join(phrase.determiner, words)


def _verbs(clause: Clause, *, needs_auxiliary: bool) -> tuple[str, str]:
    """The auxiliary, which takes "not" and leads a question, and the verbs that follow it."""
    verb = clause.verb.english
    modal = WILL if clause.tense is Tense.FUTURE else clause.modal
    if modal and modal.english == "want to":
        auxiliary, want = _simple(clause, "want", "wants", "wanted", needs_auxiliary)
        return auxiliary, f"{want} to {verb.base}"
    if modal:
        auxiliary, *rest = modal.english.split()
        return auxiliary, _join(*rest, verb.base)
    if clause.verb == VERBS["be"]:
        return _be(clause), ""
    if clause.tense is Tense.PROGRESSIVE and verb.ing:
        return _be(clause), verb.ing
    return _simple(clause, verb.base, verb.third, verb.past, needs_auxiliary)


def _simple(clause: Clause, base: str, third: str, past: str, with_do: bool) -> tuple[str, str]:
    if clause.tense is Tense.PAST:
        return ("did", base) if with_do else ("", past)
    if clause.subject.person == 3 and not clause.subject.plural:
        return ("does", base) if with_do else ("", third)
    return ("do" if with_do else "", base)


def _be(clause: Clause) -> str:
    subject, past = clause.subject, clause.tense is Tense.PAST
    if subject.plural or subject.person == 2:
        return "were" if past else "are"
    if past:
        return "was"
    return "am" if subject.person == 1 else "is"


def _rest(clause: Clause) -> str:
    return _join(*map(_complement, clause.complements), clause.time.english if clause.time else "")


def _complement(complement: Complement) -> str:
    if isinstance(complement, Word):
        return complement.english
    preposition = complement.preposition.english if complement.preposition else ""
    return _join(preposition, nominal(complement.nominal, is_object=True))


def _join(*words: str) -> str:
    return " ".join(filter(None, words))
