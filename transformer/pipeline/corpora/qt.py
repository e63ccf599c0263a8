"""Qt Linguist's TS files."""

from collections.abc import Iterator

from transformer.reading.packing import File
from transformer.reading.request import Pair, Request
from transformer.reading.text import checked
from transformer.reading.xml_stream import elements


def read_qt(file: File, request: Request) -> Iterator[Pair]:
    order, left_out = None, 0
    for message in elements(file, "message"):
        root, translation = message.getroottree().getroot(), message.find("translation")
        order = order or request.declared(file, [root.get("sourcelanguage"), root.get("language")])
        # Its type is unfinished, vanished or obsolete. "%n file(s)" reads most like the last form.
        forms = [] if translation is None or translation.get("type") else [translation]
        forms += forms[0].findall("numerusform") if forms else []
        target = forms and (forms[-1].findtext("lengthvariant") or forms[-1].text)
        if target and target.strip():
            request.place = message.sourceline
            pair = message.findtext("source", ""), target
            yield checked(pair[order[0]], file), checked(pair[order[1]], file)
        else:
            left_out += 1
    request.left_out(file, left_out, "unfinished and vanished messages")
