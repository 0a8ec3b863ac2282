"""Errors in the user's input, which are shown without a traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import islice

MAX_REPORTED_ERRORS = 40


class InputError(ValueError):
    """Invalid input. Each message in `problems` names a location, a cause and a correction."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = list(dict.fromkeys(problems))

    def __str__(self) -> str:
        if len(self.problems) == 1:
            return self.problems[0]
        lines = [f"{len(self.problems)} problems:"]
        lines += [f"- {message}" for message in self.problems[:MAX_REPORTED_ERRORS]]
        if len(self.problems) > MAX_REPORTED_ERRORS:
            lines.append(f"... and {len(self.problems) - MAX_REPORTED_ERRORS} more.")
        return "\n".join(lines)


class ErrorCollector(list[str]):
    """Collects error messages, so that one run reports all of them."""

    @contextmanager
    def collect(self, prefix: str = "") -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.extend(prefix + message for message in error.problems)

    def raise_if_any(self) -> None:
        if self:
            raise InputError(*self)


def format_examples(items: Iterable[object], max_count: int = 5) -> str:
    shown = [repr(str(item)[:60]) for item in islice(items, max_count + 1)]
    return ", ".join(shown[:max_count]) + (", ..." if len(shown) > max_count else "") or "none"


def format_suggestion(word: object, choices: Iterable[str]) -> str:
    """A sentence that points from a wrong word to the valid ones."""
    valid = {choice.casefold(): choice for choice in choices}
    close = get_close_matches(str(word).casefold(), valid, n=1, cutoff=0.55)
    if close:
        return f"Did you mean {valid[close[0]]!r}?"
    return f"The choices are: {format_examples(valid.values(), max_count=20)}."
