"""A language in a script. Hindi in Devanagari and Hindi in Latin letters are two ways of writing."""

from typing import NamedTuple

from canvas_core.tagging.catalogue import UNDETERMINED, language
from canvas_core.tagging.likelihoods import same_list

# People's own names for mixes with English, which are all in Latin letters.
MIXES = {"hinglish": "hi", "spanglish": "es", "taglish": "tl", "denglisch": "de", "franglais": "fr"}
TRADITIONAL = "Traditional Han"
SCRIPT_CODES = {"Latin": "Latn", "Devanagari": "Deva", "Cyrillic": "Cyrl", "Arabic": "Arab", TRADITIONAL: "Hant"}
_SCRIPT_NAMES = {"Latin": "Latin letters", "Arabic": "Arabic script"}


class Writing(NamedTuple):
    language: str
    script: str  # its Unicode name, or TRADITIONAL. Japanese mixes three, and counts as "Han", like simplified Chinese

    @classmethod
    def usual(cls, code: str) -> "Writing":
        return cls(code, language(code).scripts[0])

    @property
    def is_usual(self) -> bool:
        return self.language == UNDETERMINED or self == self.usual(self.language)

    @property
    def romanised(self) -> bool:
        return self.script == "Latin" and not self.is_usual

    @property
    def name(self) -> str:
        """Its name, such as "Hindi" or "Hindi in Latin letters"."""
        return language(self.language).name if self.is_usual else self.name_with_script

    @property
    def name_with_script(self) -> str:
        if self.language == "zh" and self.script != "Latin":
            return "Traditional Chinese" if self.script == TRADITIONAL else "Simplified Chinese"
        return f"{language(self.language).name} in {_SCRIPT_NAMES.get(self.script, self.script)}"

    @property
    def tag(self) -> str:
        """Its language tag, such as "hi" or "hi-Latn"."""
        return self.language if self.is_usual else f"{self.language}-{SCRIPT_CODES.get(self.script, self.script)}"

    @property
    def twins(self) -> frozenset["Writing"]:
        """This writing, and those that no word list tells from it, such as Urdu and Hindi in Latin letters."""
        return frozenset(Writing(code, self.script) for code in same_list(*self))


ENGLISH = Writing("en", "Latin")
