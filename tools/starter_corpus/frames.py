"""What makes sense with each verb: who does it, to what, and where.

Nouns and adverbs are named by their tags in `lists/`; any one of the tags will do.
"""

from dataclasses import dataclass

from tools.starter_corpus.syntax import Case
from tools.starter_corpus.words import VERBS, Pair, Verb

# The ways a noun may be introduced. A repeated one is drawn more often.
THE = ("the",)
BARE = ("bare",)
KNOWN = ("the", "the", "possessive")
SOME = ("a", "a", "number", "number")
ONE = ("the", "a")
DEFINITE = ("the", "the", "possessive", "possessive", "this")
ANY = ("the", "the", "a", "a", "a", "possessive", "this", "number")
SOMEONE = ("the", "the", "possessive", "pronoun", "pronoun")


@dataclass(frozen=True)
class Slot:
    """A place for a noun phrase after the verb."""

    tags: str
    determiners: tuple[str, ...] = ANY
    case: Case = Case.ACCUSATIVE
    preposition: Pair | None = None
    plural: bool = True  # whether the noun may be plural


@dataclass(frozen=True)
class Frame:
    subjects: str
    verb: Verb
    slots: tuple[Slot | str, ...]  # a string is an adverb's tag
    weight: int  # greater where many nouns fit, so that each of them is seen often
    timed: bool  # whether it can be said to happen "today" or "on Monday"


def _frame(
    subjects: str, verb: str, *slots: Slot | str, weight: int = 1, timed: bool = True
) -> Frame:
    is_action = VERBS[verb].english.ing is not None
    return Frame(subjects, VERBS[verb], slots, weight, timed and is_action)


def place(english: str, german: str, tags: str, determiners: tuple[str, ...] = THE) -> Slot:
    return Slot(tags, determiners, Case.DATIVE, Pair(english, german), plural=False)


RECIPIENT = Slot("person", SOMEONE, Case.DATIVE)
COMPANION = Slot("person", SOMEONE, Case.DATIVE, Pair("with", "mit"))
OUTDOORS = place("in", "in", "outdoors")
INDOORS = place("in", "in", "room")
AT_WORK = place("in", "in", "workplace", ONE)
IN_NAMED = place("in", "in", "name", BARE)
TO_NAMED = place("to", "nach", "name", BARE)
TO_GOAL = place("to", "zu", "goal")
TO_ROOM = Slot("room town", THE, Case.ACCUSATIVE, Pair("to", "in"), plural=False)
WARES = "thing machine clothing furniture gift"

FRAMES = (
    # Moving
    _frame("runner", "run", weight=2),
    _frame("person", "run"),
    _frame("person runner", "run", "pace"),
    _frame("person runner", "run", OUTDOORS, weight=2),
    _frame("person", "run", TO_GOAL),
    _frame("person", "go", TO_GOAL, weight=3),
    _frame("person", "go", TO_ROOM),
    _frame("person", "go", "homeward"),
    _frame("person", "walk", TO_GOAL, weight=2),
    _frame("person transport", "come"),
    _frame("person", "come", "homeward"),
    _frame("adult", "drive", TO_GOAL, weight=2),
    _frame("adult", "drive", "pace homeward"),
    _frame("flier", "fly"),
    _frame("person", "fly", TO_NAMED, weight=2),
    _frame("person", "travel", TO_NAMED, weight=2),
    _frame("person swimmer", "swim"),
    _frame("person swimmer", "swim", place("in", "in", "lake"), weight=2),
    _frame("person runner", "jump", weight=2, timed=False),
    _frame("person transport", "arrive", weight=2),
    # Staying
    _frame("person", "stay", "stay"),
    _frame("person", "stay", IN_NAMED),
    _frame("person animal", "sleep", weight=3),
    _frame("person pet", "sleep", "spot skill"),
    _frame("person barker", "sleep", place("on", "auf", "bed")),
    _frame("person", "sit", place("on", "auf", "seat bed", ONE), timed=False),
    _frame("person", "sit", place("in", "in", "room outdoors"), timed=False),
    _frame("person animal", "stand", place("in front of", "vor", "built"), weight=2, timed=False),
    _frame("person", "live", place("in", "in", "home town", ONE), timed=False),
    _frame("person", "live", IN_NAMED, weight=2, timed=False),
    _frame("person", "wait", "spot"),
    _frame("person", "wait", place("at", "an", "stop")),
    _frame("person", "wait", Slot("transport", THE, preposition=Pair("for", "auf"))),
    _frame("person", "wait", Slot("person", SOMEONE, preposition=Pair("for", "auf"))),
    # Work and play
    _frame("adult", "work"),
    _frame("adult", "work", "spot", weight=3),
    _frame("adult", "work", AT_WORK, weight=2),
    _frame("person pet", "play"),
    _frame("person pet", "play", OUTDOORS),
    _frame("person", "play", Slot("game", BARE), weight=5),
    _frame("person barker", "play", place("with", "mit", "toy", ONE)),
    _frame("person", "sing"),
    _frame("person", "sing", "volume skill"),
    _frame("person", "sing", Slot("song")),
    _frame("person", "dance"),
    _frame("person", "dance", COMPANION),
    _frame("person", "laugh", weight=2, timed=False),
    _frame("person", "smile", weight=2, timed=False),
    _frame("person", "cry", weight=2, timed=False),
    _frame("barker", "bark"),
    _frame("barker", "bark", "volume"),
    _frame("person", "speak", Slot("language", BARE), weight=2, timed=False),
    _frame("person", "speak", COMPANION),
    _frame("person", "speak", "volume pace", timed=False),
    _frame("person", "learn", Slot("language", BARE), weight=2),
    _frame("person", "read"),
    _frame("person", "read", Slot("text"), weight=3),
    _frame("person", "write", Slot("written", (*ONE, *SOME)), weight=2),
    _frame("person", "draw", Slot("animal plant", SOME), weight=2),
    # Food
    _frame("person", "eat"),
    _frame("person", "eat", Slot("food", (*ANY, "bare", "number")), weight=9),
    _frame("grazer", "eat/fressen", Slot("fodder"), weight=2),
    _frame("hunter", "eat/fressen", Slot("meat", ONE)),
    _frame("adult", "drink", Slot("drink", ONE), weight=4),
    _frame("animal", "drink", Slot("water", ONE)),
    _frame("adult", "cook"),
    _frame("adult", "cook", Slot("dish", ONE), weight=2),
    _frame("adult", "bake", Slot("baked", (*ONE, *SOME)), weight=2),
    _frame("adult", "order", Slot("food drink", SOME), weight=2),
    _frame("adult", "buy", Slot("food drink", ONE), weight=3),
    _frame("adult", "buy", Slot("grocery", ONE), weight=3),
    _frame("adult", "buy", Slot("fruit gift", ("number",)), weight=3),
    # Things
    _frame("adult", "buy", Slot(f"{WARES} ticket home", (*ONE, *SOME)), weight=4),
    _frame("adult", "sell", Slot("machine furniture home picture"), weight=2),
    _frame("person", "open", Slot("openable", KNOWN), weight=2, timed=False),
    _frame("person", "close", Slot("opening load", KNOWN), weight=2, timed=False),
    _frame("person", "wash", Slot("clothing vehicle fruit", KNOWN), weight=2),
    _frame("person", "clean", Slot("room home opening vehicle", KNOWN), weight=2),
    _frame("adult", "repair", Slot("machine opening", DEFINITE), weight=2),
    _frame("adult", "build", Slot("built", ONE, plural=False), weight=2, timed=False),
    _frame("person", "wear", Slot("clothing", plural=False), weight=3),
    _frame("person", "carry", Slot("load vessel"), weight=2, timed=False),
    _frame("person", "take", Slot("transport thing", ONE), weight=2, timed=False),
    _frame("person", "feed", Slot("animal", KNOWN), weight=2),
    # States
    _frame("person", "have", Slot(f"{WARES} pet home ticket money", SOME), weight=6),
    _frame("person", "need", Slot(f"{WARES} ticket money"), weight=3),
    _frame("adult", "need", Slot("grocery", ONE), weight=3),
    _frame("person", "want", Slot("food drink gift pet", ONE), weight=3),
    _frame("person", "like", Slot("food drink pet music plant", BARE), weight=3),
    _frame("person", "like", Slot("movie song picture clothing town", DEFINITE), weight=2),
    _frame("person", "like", Slot("person", SOMEONE)),
    _frame("person", "love", Slot("person", SOMEONE)),
    _frame("person", "love", Slot("pet music game sweet", BARE)),
    _frame("person", "know", Slot("person", SOMEONE)),
    _frame("person", "know", Slot("song movie town business", DEFINITE)),
    _frame("person", "see", Slot("animal plant transport built", ONE), weight=4),
    _frame("person", "see", Slot("person", SOMEONE)),
    _frame("person", "hear", Slot("pet transport", ONE), weight=2),
    _frame("person", "hear", Slot("music song", ONE)),
    _frame("person", "understand", Slot("speech written", DEFINITE), weight=2),
    _frame("person", "find", Slot("thing ticket money", (*KNOWN, "a")), weight=2),
    _frame("person", "lose", Slot("thing ticket money", KNOWN), weight=3),
    _frame("person", "forget", Slot("load ticket money clothing", KNOWN), weight=3),
    # Other people
    _frame("person", "visit", Slot("person", SOMEONE), weight=2),
    _frame("person", "meet", Slot("person", SOMEONE), weight=2),
    _frame("person", "ask", Slot("person", SOMEONE), weight=2),
    _frame("person", "call", Slot("adult", SOMEONE), weight=2),
    _frame("person", "invite", Slot("person", SOMEONE), weight=2),
    _frame("person", "help", RECIPIENT, weight=2),
    _frame("person", "thank", RECIPIENT, weight=2, timed=False),
    _frame("person", "give", RECIPIENT, Slot("thing gift money", ONE), weight=2, timed=False),
    _frame("person", "bring", RECIPIENT, Slot("food drink", ONE), weight=2, timed=False),
    _frame("person", "show", RECIPIENT, Slot("picture home town", THE), weight=2, timed=False),
    _frame("person", "send", RECIPIENT, Slot("mail", SOME), weight=2, timed=False),
)

# Why someone does something, or does not.
REASONS = {
    "eat": ("hungry",),
    "cook": ("hungry",),
    "drink": ("thirsty",),
    "sleep": ("tired", "sick"),
    "stay": ("tired", "sick"),
    "cry": ("sad", "angry"),
    "smile": ("happy",),
    "sing": ("happy",),
}
EXCUSES = ("tired", "sick", "busy")
