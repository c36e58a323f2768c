"""Tell the user how far the job is, and keep an account of where its time goes."""

from __future__ import annotations

import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Final, NoReturn, TextIO

if TYPE_CHECKING:
    from tqdm import tqdm

#: A log gets whole lines, this often.
LOG_INTERVAL_S: Final = 10.0


class Progress:
    """A bar on a terminal, a line now and then in a log, and nothing without a stream."""

    def __init__(self, stream: TextIO | None = None) -> None:
        self.time_spent: defaultdict[str, float] = defaultdict(float)  #: Seconds, by activity.
        self._stream = stream
        self._bar: tqdm[NoReturn] | None = None
        self._title = ""
        self._total = self._done = 0
        self._started = self._spoke = self._changed = time.monotonic()
        self._activities: list[tuple[str, float]] = []  #: With their starts, the innermost last.

    def say(self, text: str) -> None:
        text = "".join(character if character.isprintable() else " " for character in text)
        self._spoke = time.monotonic()
        if (bar := self._bar) is not None:
            bar.write(text, file=self._stream)
        elif self._stream is not None:
            print(text, file=self._stream, flush=True)

    def start(self, title: str, total: int) -> None:
        self.finish()
        self._title, self._total, self._done, self._started = title, total, 0, time.monotonic()
        if self._stream is not None and self._stream.isatty() and total:
            from tqdm import tqdm

            tqdm.monitor_interval = 0
            layout = "{desc}  {bar:24} {percentage:3.0f}%  {remaining} left{postfix}"
            self._bar = tqdm(total=total, desc=title, file=self._stream, leave=False, smoothing=0, bar_format=layout)
        else:
            self.say(title)

    def advance(self) -> None:
        self._done += 1
        if self._bar is not None:
            self._bar.update()

    def finish(self) -> None:
        bar, self._bar, self._total = self._bar, None, 0
        if bar is not None:
            bar.close()

    @contextmanager
    def activity(self, name: str) -> Iterator[None]:
        """The time within counts for `name`, less that of activities within it."""
        self._account()
        self._activities.append((name, self._changed))
        try:
            yield
        finally:
            self._account()
            self._activities.pop()

    def seconds_without(self, name: str) -> float:
        """A clock that stands still during the activity `name`. Read it outside that activity."""
        return time.monotonic() - self.time_spent.get(name, 0.0)

    @contextmanager
    def never_silent(self) -> Iterator[None]:
        """Within, say what is going on whenever nothing has been said for a while."""
        ended = threading.Event()

        def watch() -> None:
            while not ended.wait(LOG_INTERVAL_S / 5):
                self._report()

        thread = threading.Thread(target=watch, daemon=True)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join()

    def _account(self) -> None:
        before, self._changed = self._changed, time.monotonic()
        if self._activities:
            self.time_spent[self._activities[-1][0]] += self._changed - before

    def _report(self) -> None:
        now, done, total = time.monotonic(), self._done, self._total
        name, since = ([("working", self._spoke), *self._activities])[-1]
        doing = f"{name} for {now - since:.0f} s" if now - since >= 3 else ""
        if (bar := self._bar) is not None:
            bar.set_postfix_str(doing)
        elif now - self._spoke >= LOG_INTERVAL_S:
            left = round((now - self._started) * (total - done) / done) if 0 < done < total else None
            share = "" if left is None else f"{done / total:.0%}, {left // 60}:{left % 60:02} left"
            self.say(f"{self._title if total else 'Still'}: {', '.join(filter(None, (share, doing))) or name}")
