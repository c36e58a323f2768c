"""Tell the user how far the job is, and how long it will take."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Final, NoReturn, TextIO

if TYPE_CHECKING:
    from tqdm import tqdm

#: A log gets whole lines, and no more often than this.
LOG_INTERVAL_S: Final = 10.0


class Progress:
    """A bar on a terminal, a line now and then in a log, and nothing without a stream."""

    def __init__(self, stream: TextIO | None = None) -> None:
        self._stream = stream
        self._bar: tqdm[NoReturn] | None = None
        self._title = ""
        self._total = self._done = 0
        self._started = self._logged = 0.0

    def say(self, text: str) -> None:
        text = "".join(character if character.isprintable() else " " for character in text)
        if self._bar is not None:
            self._bar.write(text, file=self._stream)
        elif self._stream is not None:
            print(text, file=self._stream, flush=True)

    def start(self, title: str, total: int) -> None:
        self.finish()
        self._title, self._total, self._done = title, total, 0
        self._started = self._logged = time.monotonic()
        if self._stream is not None and self._stream.isatty():
            from tqdm import tqdm

            tqdm.monitor_interval = 0
            layout = "{desc}  {bar:24} {percentage:3.0f}%  {remaining} left"
            self._bar = tqdm(total=total, desc=title, file=self._stream, leave=False, smoothing=0, bar_format=layout)
        else:
            self.say(title)

    def advance(self, steps: int = 1) -> None:
        self._done += steps
        now = time.monotonic()
        if self._bar is not None:
            self._bar.update(steps)
        elif now - self._logged >= LOG_INTERVAL_S and 0 < self._done < self._total:
            self._logged = now
            left = round((now - self._started) * (self._total - self._done) / self._done)
            self.say(f"{self._title}: {self._done / self._total:.0%}, {left // 60}:{left % 60:02} left")

    def finish(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None


SILENT: Final = Progress()
