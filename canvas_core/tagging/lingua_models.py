"""lingua, always restricted to a few languages: with all of them it takes many seconds and most of a gigabyte."""

from functools import lru_cache

from lingua import IsoCode639_1, LanguageDetector, LanguageDetectorBuilder


def confidences(text: str, codes: tuple[str, ...], *, rough: bool = False) -> list[float]:
    """lingua's confidence in each language, in the order given. `rough` reads only the small trigram models."""
    values = _detector(codes, rough).compute_language_confidence_values(text)
    by_code = {value.language.iso_code_639_1.name.lower(): value.value for value in values}
    return [by_code[code] for code in codes]


@lru_cache(maxsize=64)
def _detector(codes: tuple[str, ...], rough: bool) -> LanguageDetector:
    builder = LanguageDetectorBuilder.from_iso_codes_639_1(*map(IsoCode639_1.from_str, codes))
    return (builder.with_low_accuracy_mode() if rough else builder).build()
