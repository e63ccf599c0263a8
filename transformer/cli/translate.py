"""`transformer translate`."""

import itertools
import os
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from transformer import console
from transformer.cli.flags import parse
from transformer.config.translation_options import DecodingOptions, TranslateOptions
from transformer.console import count, say
from transformer.errors import InputError
from transformer.localisation.protection.wrapping import looks_wrapped, paragraphs
from transformer.pipeline.translation.opening import model_of
from transformer.pipeline.translation.translator import Translator
from transformer.storage.outputs import STANDARD_INPUT, Output, check_outputs
from transformer.text.languages import Languages
from transformer.text.results import FAILURES, MAX_LINE, Result, as_json, refuse_too_long

ABOUT = """Translate sentences, lines of text, or files and folders into the same format.

examples:
  python translate.py "A dog runs."
  python translate.py --input book.en --output book.de
  python translate.py --model google-t5/t5-small --target-lang de "A dog runs."
  python translate.py --input locale/de --in-place --memory locale/de --glossary terms.csv
  python translate.py --input en.json --output de.json --update
  python translate.py --input en.json --output "{lang}.json" --check
  cat book.en | python translate.py --json"""


def run(arguments: Sequence[str]) -> int:
    given, sentences = parse(TranslateOptions, arguments, '["SENTENCE" ...] [flags]', ABOUT)
    options = TranslateOptions.of(given)
    decoding = {name: getattr(options, name) for name in given.keys() & DecodingOptions.declared()}
    if options.input and sentences:
        raise InputError(f"Give sentences or --input, not both: {sentences[0]!r} is stray.")
    if _is_structured(options, sentences):
        from transformer.cli.files import translate_files
        from transformer.localisation.jobs import languages_of_input

        def open_model(own: TranslateOptions) -> Translator:
            return _open_translator(own, lambda: languages_of_input(own))

        return translate_files(options, given, open_model)

    _check(options, sentences)
    output = Output("--output", options.output, options.overwrite)
    picture = Output("--attention", options.attention, options.overwrite)
    source = options.input if options.input and options.input != "-" else STANDARD_INPUT
    check_outputs(
        [output, picture] if options.attention else [output],
        options.lookups if sentences else [source, *options.lookups],
    )
    has_records = _has_records(options)
    groups = [sentences] if sentences or has_records else _read_lines(options)
    translator = _open_translator(options)
    _hint(sentences, translator.task, options.quiet)
    if has_records:
        groups = _read_records(options, options.columns or translator.columns)
    elif translator.task == "translation":
        groups = ([line for text in group for line in text.split("\n")] for group in groups)
    by_lines = translator.task == "translation" and not has_records
    if options.paragraphs:
        groups = paragraphs(groups, MAX_LINE)
    elif options.paragraphs is None and by_lines and not sentences:
        groups = _unless_wrapped(groups, options.input or "The input")

    if options.attention:
        decoding["split"] = False  # the picture is of one pass
    # On the screen, a person sees that output has run on. Anywhere else it would be passed on.
    is_watched = not options.output and sys.stdout.isatty()
    number = untranslated = 0
    has_line_break = False
    with output.open_text() as stream:
        for sources in groups:
            results = translator.results(sources, n_best=options.n_best, **decoding)
            if len(sentences) == len(results) == 1 and not options.json:
                refuse_too_long(results)
            for result in results:
                number += 1
                if result.warnings:
                    say(f"Line {number}: {'; '.join(result.warnings)}.")
                has_failed = bool(result.problems & FAILURES)
                untranslated += has_failed
                line = "" if has_failed and not is_watched else result.translation
                line = line.replace("\n", " ") if by_lines else line  # as a memory's entry may have
                has_line_break |= "\n" in line or "\r" in line
                is_one_of_several = len(results) > 1 or (number > 1 and not is_watched)
                if has_line_break and is_one_of_several and not options.json:
                    raise InputError(
                        "An answer holds a line break, so the lines out would not match the texts "
                        "in. Give --json, which prints one line for each."
                    )
                print(as_json(result) if options.json else line, file=stream)
            stream.flush()
    if options.attention:
        picture.write_bytes(_attention_picture(translator, result, options.each_head))
    if untranslated:
        say(f"Left untranslated: {count(untranslated, 'line')}.")
    return 2 if untranslated else 0


def _open_translator(
    options: TranslateOptions, declared: Callable[[], Languages] = lambda: (None, None)
) -> Translator:
    """Open the translator that the flags describe.

    `declared` reads the input's languages, which is worth its time only if they can matter.
    """
    stored = model_of(options, declared).with_prefix(options.prefix)
    needs_hint = stored.record.tags is None and not options.target_lang
    translator = Translator(stored, options, declared() if needs_hint else (None, None))
    if stored.record.data.starter and not options.quiet:
        say("This is the demonstration model, with few words. Train your own with --data FILE.")
    return translator


def _has_records(options: TranslateOptions) -> bool:
    """Return whether the input is JSON Lines, with a text in each record."""
    if not options.input or options.format:
        return False
    from transformer.pipeline.corpora.records import is_json_lines

    return is_json_lines(options.input)


def _read_records(options: TranslateOptions, columns: Sequence[str] | None) -> Iterator[list[str]]:
    from transformer.pipeline.corpora.records import read_field

    texts = read_field(options.input or "", options.encoding, columns[0] if columns else None)
    while group := list(itertools.islice(texts, 256)):
        yield group


def _is_structured(options: TranslateOptions, sentences: list[str]) -> bool:
    whole = options.in_place or options.update or options.check or options.approve
    whole = whole or "{lang}" in (options.output or "")
    if not whole and (_has_records(options) or not (options.input or options.format)):
        return False
    from transformer.localisation.formats.registry import TEXT, format_to_translate

    whole = whole or Path(options.input or "-").expanduser().is_dir()
    if not whole and format_to_translate(options.input or "-", options.format) is TEXT:
        return False
    if sentences or options.attention or options.n_best > 1:
        raise InputError(
            "A structured file or a folder comes back in its own format, so it takes no sentences, "
            "--n-best or --attention. --format text takes a file as lines."
        )
    return True


def _check(options: TranslateOptions, sentences: list[str]) -> None:
    if options.n_best > 1 and not options.json:
        raise InputError("--n-best needs --json, for plain output has one line for each line in.")
    if options.each_head and not options.attention:
        raise InputError("--each-head needs --attention FILE.png.")
    if options.attention:
        if len(sentences) != 1 or not sentences[0].strip() or "\n" in sentences[0]:
            raise InputError('--attention draws one sentence: give it as an argument, "in quotes".')
        if not options.attention.lower().endswith(".png"):
            raise InputError(f"--attention writes a PNG, so {options.attention} must end in .png.")
    if options.output and options.output.lower().endswith((".gz", ".bz2", ".xz", ".zip")):
        raise InputError("--output writes plain text. To compress it, pipe it through gzip.")


def _hint(sentences: list[str], task: str, quiet: bool) -> None:
    are_words = len(sentences) > 1 and not any(" " in sentence for sentence in sentences)
    if named := next((s for s in sentences if os.path.isfile(s)), None):  # noqa: PTH113
        meant = console.command("--input", named)
        say(f"{named} is a file, and its name is being translated. Did you mean {meant}?")
    elif are_words and task == "translation" and not quiet:
        say('Each argument is translated by itself. If they are one sentence, put it "in quotes".')


def _unless_wrapped(groups: Iterable[list[str]], name: str) -> Iterator[list[str]]:
    """Refuse input that starts as wrapped text. Further on, lines have been answered already."""
    from transformer.localisation.formats.documents.plain import refuse_if_wrapped

    told = False
    for number, group in enumerate(groups):
        if number == 0:
            refuse_if_wrapped(name, group)
        elif not told and (told := looks_wrapped(group)):
            say("The input looks wrapped, and each line goes by itself. --paragraphs joins them.")
        yield group


def _read_lines(options: TranslateOptions) -> Iterable[list[str]]:
    """Return the input's lines in groups, each as soon as it is there."""
    if sys.stdin is None and options.input in (None, "-"):
        raise InputError("Standard input is closed. Give sentences as arguments, or --input FILE.")
    if not options.input and sys.stdin.isatty():
        return _prompted()
    from transformer.pipeline.corpora.reader import read_lines

    path = None if options.input == "-" else options.input
    groups = read_lines(path, options.encoding, MAX_LINE)
    to_screen = not options.output and sys.stdout and sys.stdout.isatty()
    if path and Path(path).is_file() and console.screen.isatty() and not to_screen:
        total = sum(map(len, read_lines(path, options.encoding, MAX_LINE)))
        return console.with_bar(groups, 0 if options.quiet else total, "lines")
    return groups


def _prompted() -> Iterator[list[str]]:
    say(f"Type a sentence. {'Ctrl-Z and Enter' if sys.platform == 'win32' else 'Ctrl-D'} ends.")
    while True:
        console.screen.write("> ")
        if not (line := sys.stdin.readline()):
            say("")
            return
        yield [line.rstrip("\n")]


def _attention_picture(translator: Translator, result: Result, each_head: bool) -> bytes:
    from transformer.pipeline.translation.attention_plot import draw_attention

    source, target = result.source, result.translation
    weights = translator.attention(source, target, each_head=each_head)
    with warnings.catch_warnings(record=True) as missing:
        png = draw_attention(
            weights, translator.tokens(source), translator.tokens(target, side="target")
        )
    if glyphs := {str(w.message) for w in missing if "Glyph" in str(w.message)}:
        say(f"The font lacks {count(len(glyphs), 'character')}. Set font.family in matplotlibrc.")
    return png
