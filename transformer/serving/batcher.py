"""The queue. Whatever waits when a core comes free is translated in one batch."""

import asyncio
import functools
import itertools
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from transformer import machine
from transformer.config.translation_options import SearchOptions
from transformer.pipeline.translation.translator import Translator
from transformer.text.results import Result, of_lines
from transformer.text.segments import Segment

# A request waits with one part at a time, so a large one takes turns with the others.
PART_TEXTS, PART_CHARACTERS = 32, 1500
BATCH_CHARACTERS = 6000


@dataclass(frozen=True, eq=False)
class _Part:
    job: tuple[Translator, int]  # with the hypotheses wanted; one batch has one job
    segments: Sequence[Segment]
    done: asyncio.Future[list[Result]]

    @property
    def size(self) -> int:
        return sum(len(segment.text) for segment in self.segments)


class Batcher:
    def __init__(self, search: SearchOptions) -> None:
        self._search = search
        self._idle = machine.streams()
        self._pool = ThreadPoolExecutor(self._idle)
        self._waiting: list[_Part] = []

    async def results(
        self, translator: Translator, segments: Sequence[Segment], n_best: int = 1
    ) -> list[Result]:
        """Return each segment's result. If this is cancelled, no further part is begun."""
        cut = [translator.paragraphs(s) if len(s.text) > PART_CHARACTERS else [s] for s in segments]
        loop, results = asyncio.get_running_loop(), []
        for some in _in_parts(list(itertools.chain(*cut))):
            self._waiting.append(part := _Part((translator, n_best), some, loop.create_future()))
            loop.call_soon(self._start)  # after the others that came with it
            results += await part.done
        found = iter(results)
        return [of_lines(list(itertools.islice(found, len(lines)))) for lines in cut]

    def _start(self) -> None:
        self._waiting = [part for part in self._waiting if not part.done.cancelled()]
        while self._idle and self._waiting:
            batch: list[_Part] = []
            rest: list[_Part] = []
            size = 0
            for part in self._waiting:
                fits = part.job == self._waiting[0].job and size < BATCH_CHARACTERS
                (batch if fits else rest).append(part)
                size += part.size if fits else 0
            self._waiting, self._idle = rest, self._idle - 1
            work = asyncio.get_running_loop().run_in_executor(self._pool, self._translate, batch)
            work.add_done_callback(functools.partial(self._finish, batch))

    def _translate(self, batch: list[_Part]) -> list[Result]:
        translator, n_best = batch[0].job
        search = {**self._search.search_keywords, "beam": max(self._search.beam, n_best)}
        segments = [segment for part in batch for segment in part.segments]
        return translator.results(segments, n_best=n_best, **search)

    def _finish(self, batch: list[_Part], work: asyncio.Future[list[Result]]) -> None:
        self._idle += 1
        error = work.exception()
        results = iter([] if error else work.result())
        for part in batch:
            part_results = list(itertools.islice(results, len(part.segments)))
            if part.done.cancelled():
                continue
            if error:
                part.done.set_exception(error)
            else:
                part.done.set_result(part_results)
        self._start()


def _in_parts(segments: Sequence[Segment]) -> Iterator[Sequence[Segment]]:
    first = size = 0
    for last, segment in enumerate(segments, 1):
        size += len(segment.text)
        if size >= PART_CHARACTERS or last - first == PART_TEXTS or last == len(segments):
            yield segments[first:last]
            first, size = last, 0
