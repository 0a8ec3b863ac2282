"""The report's phrases that name a setting, which the page renders as inline code.

Section text interpolates user-supplied names, which may contain backticks. Backticks are therefore
markup only inside the fixed phrases of `SettingHint`.
"""

import re
from enum import StrEnum


class SettingHint(StrEnum):
    """A phrase with exactly one setting name in backticks."""

    ADMIT = "`lesions.admit` keeps such masks in the analyses."
    BOOTSTRAP = "`bootstrap` is 0."
    EXCLUDE = "They were analysed; `exclude` leaves a participant out."
    FIGURES = "The setting `figures` chooses others."
    STEPS = "The sampler's chains disagree, so the probabilities are rough. Raise `steps`."


_HINT_PATTERN = re.compile(f"({'|'.join(map(re.escape, SettingHint))})")


def split_code_spans(text: str) -> list[tuple[str, bool]]:
    """Split `text` into (span, is_code) pairs. Code is the setting name in each `SettingHint`.

    The spans are plain text, which the template escapes.
    """
    spans = []
    # `split` alternates between other text and hints.
    for index, part in enumerate(_HINT_PATTERN.split(text)):
        if index % 2:
            prefix, setting, suffix = part.split("`")
            spans += [(prefix, False), (setting, True), (suffix, False)]
        else:
            spans.append((part, False))
    return spans
