"""`transformer doctor`."""

from collections.abc import Sequence

from transformer import devices
from transformer.cli.flags import parse
from transformer.config.translation_options import DoctorOptions
from transformer.errors import InputError

ABOUT = (
    "Train, save, resume and translate in about a minute, and report in a form for a bug report."
)


def run(arguments: Sequence[str]) -> int:
    given, words = parse(DoctorOptions, arguments, "[--device DEVICE | --model NAME]", ABOUT)
    if words:
        raise InputError(f"The argument {words[0]!r} is stray. Name a device with --device.")
    options = DoctorOptions.of(given)
    device = devices.check_device(options.device)
    from transformer.pipeline.doctor import examine, examine_model

    languages, healthy = (options.source_lang, options.target_lang), True
    findings = examine_model(options.model, languages) if options.model else examine(device)
    for name, text, fine in findings:
        print(f"{name:12}{text}{'' if fine else '  <- FAULT'}", flush=True)
        healthy &= fine
    verdict = "It works." if healthy else "It does not work as it should: see the fault above."
    print(f"{'verdict':12}{verdict}")
    return 0 if healthy else 1
