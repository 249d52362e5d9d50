"""What earlier releases stored, brought to today's form as it is read. No other code knows of an old format.

Most functions take parsed JSON, which may be damaged, and leave what they cannot read for the reader to refuse.
"""

import hashlib
from collections.abc import Callable, Mapping
from typing import Any

_MOST_LAYERS = 1_000
_FIRST_RECOMMENDER = "restate"  # the default of release 0.1.0
# Release 0.1.0 knew a built-in method by the hash of its source file. That code is version 1.
_VERSION_1 = {
    "canvas": "8b8c4ce588ef9c0331c15668528068b6a0912b0ab5ac626d1ee11f6c08625f97",
    "canvas-tuned": "cde4c0b6b9984d0fd3862cea7321acc32a59ead1bb4fcdc776bc1ae5baead867",
    "combined": "f406c4a737201a33531400b31a95937989dcc09803d4314552c1ce20f0e008a3",
    "direction": "cec7f0b04cf1fd3c7f3546b3b10531491a45a4625c703694c34339cb4b96c3d9",
    "incline": "0d09cc270fc517dc62c3e58e205aafb9f8da19165adda09d9fad5877d3c8b8c7",
    "learned": "463a3934886466ba23c76241e4940d82f40ca3e163fa7ae5545abc777d3d3da9",
    "prompt": "3637bbe12ed90eb0e041e779c164e3739a1523260605a54e3a9ce76d5eb52cf6",
    "rand": "cc64e1e1f2196878d3f765ff68f3a7738322684d3a8993c2982f2f5495e98262",
    "recover": "68074f5049feda62c06ec308b083aaa527ceb66968ab4e2d489ef77379357e45",
    "restate": "daf8f98cbaae729de706c001b627b24f5c199b5e01f7a229368e429e2239f609",
    "thorough": "9ab4ea6597ec7660e8ffd2aacb872690b6182888002e46d433c4b0db39d64634",
    "translate": "dd1551e14869da015a3536610ed8da570dbfe770ae8c537c75cf5ce8d47fefd8",
}
# These are the hashes of the same methods with the weights that release 0.1.0 shipped.
_VERSION_1_FITTED = {
    "0baefe7e2189d563f1ab4ec01194c54e62bbc96c1c0845d724299937c2a95b5a",
    "27e122953855b694badbfc2cafb1a6a292ac9bc0b36a12a983a0c37ec382ddce",
    "3be644fd93cd93eac6def616ee38c85fd28adfa898ee8e0892c35b5f4f9ea105",
    "4c6ceb0d6662634a81ece9ec19cfeeae520f2a9709c7a271749102602e8ecfea",
    "5c9ed097879405222c58539551160c9e9e89891671a9603e8e432e0a5a40688f",
    "61048cb79dd8f72c4485aa76e8b166c3c49a06853191ce78d4e4bba006ccd679",
    "612fe2f5570a38eab747cd33e57fe85595dec889c507ce0d473377810b95cc38",
    "64228f3b6440bfc5e7b981641a6ef15bb3d3d7b24d7b441a983f3bfdbf7ef1d9",
    "7af98c66493b049714752d76fd6777a7c02f1eab2dbfb780f4fda9313721282c",
    "c7d9207cb9700cebaf53d4e1cee1641eb3d3782d52e65672b5941a4f36a00b79",
    "c84985fb56828a4c5d9d421c3b264ed20d2ef7464f33f5e4856102b4555b24d2",
    "cc1152d93b1aa78001d558e1359a5a31deef9a373d355a9cff209eff42772abc",
    "d79431123dba1ec096bf160af9c5fbdca86724f6816a2cc390358fa509e2fd15",
    "f0fbed8bb048ed5df9c9e33a86cb6c9f2b990c0bee519bae4d4adbb64909627c",
}


def manifest(saved: dict[str, Any]) -> dict[str, Any]:
    """Brings the manifest of a run of any kind up to date."""
    saved = _with_versions(_with_judge(saved))
    # The first runs on questions timed CANVAS with base decoded beside it, and did not say so.
    return saved if "kind" in saved else {"times_canvas_alone": False} | _with_recommender(saved, "settings")


def record(saved: Any, manifest: Any, language_of: Callable[[Any, str, str | None], dict[str, Any]]) -> Any:
    """Brings a checked row of a run on questions up to date. `language_of` gives an answer's language fields.

    The first rows did not store their answers' languages, and a romanised question once counted as a fault.
    """
    changes: dict[str, Any] = {}
    if "romanised" in saved.faults:
        changes["faults"] = tuple(fault for fault in saved.faults if fault != "romanised")
    if not saved.skipped and saved.answers["base"].other_language is None and manifest.data.stores_answers:
        changes["answers"] = {
            name: reply.model_copy(update=language_of(reply, manifest.settings.source, saved.language))
            for name, reply in saved.answers.items()
        }
    return saved.model_copy(update=changes) if changes else saved


def why_outdated(saved: Any, fields: Mapping[str, Any]) -> str | None:
    """Says what this release does differently from the one that began a run, if no flag can undo it.

    `saved` is the run's manifest, and `fields` are those of the manifest that it would get today.
    """
    versions = {
        name: (then.version, now.version)
        for name, now in fields.get("methods", {}).items()
        if (then := saved.methods.get(name))
    }
    if "recommender_version" in fields and saved.settings == fields["settings"]:
        versions[saved.settings.recommender] = saved.recommender_version, fields["recommender_version"]
    for name, (then, now) in versions.items():
        if then and now and then != now:
            return f"it was begun with version {then} of {name!r}, and this release has version {now}"
    then_model, model = dict(saved.model), dict(fields.get("model", ()))
    if model.get("template_date") and model["name"] == then_model["name"] and not then_model.get("template_date"):
        return "its chat template was told the real date, and this release tells it a fixed one"
    return None


def why_untimed(saved: Any) -> str | None:
    """Says why no further row of the run with this manifest is timed, if today's times would not match its own."""
    if saved.times_canvas_alone:
        return None
    return "This run timed CANVAS with base beside it, which is no longer done. No further row is timed."


def result(saved: dict[str, Any]) -> dict[str, Any]:
    """Brings a result that `Comparison.to_dict` gave up to date."""
    return _with_variants(_with_versions(_with_recommender(saved, "request")))


def link(values: dict[str, str]) -> dict[str, str]:
    """Brings a share link's fields up to date. The page has always written `v`, and once left out its recommender."""
    return {"recommender": _FIRST_RECOMMENDER} | values if {"v", "recommend"} <= values.keys() else values


def fitted_header(saved: dict[str, Any]) -> dict[str, Any]:
    """Brings the header of a fitted method's file up to date. The first `learned` is today's without a lexicon."""
    saved = {"version": 1} | saved if saved.get("method") in _VERSION_1 else saved
    if (saved.get("method"), saved.get("version")) == ("learned", 1) and isinstance(saved.get("settings", {}), dict):
        return saved | {"version": 2, "settings": saved.get("settings", {}) | {"lexicon": 0.0}}
    return saved


def method_hash(name: str, version: int) -> str:
    """The hash that is stored for a version of a built-in method.

    Version 1 keeps the one that it was released with. A run stores a fitted method only as one hash of this and the
    weights, which could not be converted without the weights.
    """
    released = _VERSION_1.get(name) if version == 1 else None
    return released or hashlib.sha256(f"{name} {version}".encode()).hexdigest()


def hashed_request(request: Any) -> dict[str, Any]:
    """Gives the fields of a `Request` that a custom task's hash covers.

    Stored hashes leave out the first default recommender, so any other that is in use is named.
    """
    fields = request.model_dump(exclude_defaults=True)
    if request.recommender == _FIRST_RECOMMENDER:
        del fields["recommender"]
    elif request.recommend:
        fields["recommender"] = request.recommender
    return fields


def _with_versions(saved: dict[str, Any]) -> dict[str, Any]:
    """Marks the methods of release 0.1.0 as version 1. One with an unknown hash is still told apart by that hash."""
    if not isinstance(methods := saved.get("methods"), dict):
        return saved
    known = [*_VERSION_1.values(), *_VERSION_1_FITTED]
    old = {name: each for name, each in methods.items() if isinstance(each, dict) and each.get("sha256") in known}
    return saved | {"methods": methods | {name: {"version": 1} | each for name, each in old.items()}}


def _with_variants(saved: dict[str, Any]) -> dict[str, Any]:
    """The first results had only base, CANVAS and Rand, and stored neither `variants` nor `edits`."""
    if "variants" in saved:
        return saved
    variants = {name: saved[name] for name in ("base", "canvas", "rand") if saved.get(name)}
    first, last = saved.get("first_layer"), saved.get("last_layer")
    edits = {}
    if saved.get("steered") and isinstance(first, int) and isinstance(last, int) and last - first < _MOST_LAYERS:
        edit = {"layers": range(first, last + 1), "alpha": saved.get("alpha"), "gamma": saved.get("gamma")}
        edits = {name: edit for name in variants if name != "base"}
    return saved | {"variants": variants, "edits": edits}


def _with_recommender(saved: dict[str, Any], key: str) -> dict[str, Any]:
    settings = saved.get(key)
    return saved | {key: {"recommender": _FIRST_RECOMMENDER} | settings} if isinstance(settings, dict) else saved


def _with_judge(saved: dict[str, Any]) -> dict[str, Any]:
    """Cross-turn runs once named their judge only among the settings."""
    settings = saved.get("settings")
    if "judge" not in saved and isinstance(settings, dict) and settings.get("judge"):
        return saved | {"judge": {"model": settings["judge"]}}
    return saved
