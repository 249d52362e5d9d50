"""A method as it is run: a function, with its name, its settings and any fitted weights.

The function's first parameter says what kind it is. One named `case` is given a `Case` and chooses an answer; any other
is given `Activations` and returns an `Edit`. A parameter named `weights` is given what the fit step returned. All the
others are settings.
"""

import hashlib
import inspect
import json
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar, get_type_hints

import torch
from pydantic import PydanticUserError, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python
from torch import Tensor

from canvas_core import migrations
from canvas_core.engine.activations import Activations
from canvas_core.engine.decoding import Generation, Sampling
from canvas_core.engine.edit import EditMethod, reads_states
from canvas_core.engine.likelihood import Options
from canvas_core.engine.network import Network
from canvas_core.engine.pipeline import BASE, Outcome, Question
from canvas_core.engine.prompts import Examples, Prompt
from canvas_core.errors import InputError
from canvas_core.methods import builtin
from canvas_core.methods.catalogue import BUILT_IN, shipped_file, shipped_files
from canvas_core.methods.user_code import source_sha256, text_sha256
from canvas_core.request import Request
from canvas_core.result import FitInfo, MethodInfo, ModelInfo
from canvas_core.tagging import Tagging, language_name, project

Weights = dict[str, Tensor]
Function = Callable[..., Any]
_Function = TypeVar("_Function", bound=Function)


@dataclass(frozen=True, eq=False)
class Case:
    """What a method that chooses is given: one question and its answers so far.

    The method may yield any further `Question` that it wants run, is sent that question's `Outcome`, and returns its
    `Choice`. `ask` does the yielding for a plain text.

        def polite(case):
            answer = yield from case.ask(f"Please tell me: {case.request.question}")
            return Choice(answer, "polite", "The question was asked again, politely.")
    """

    network: Network
    request: Request
    tagging: Tagging
    # The answers so far: "base", "canvas", and those of the other edits that were asked for by name.
    answers: Mapping[str, Generation] = field(default_factory=dict)
    sampling: Sampling | None = None
    # Builds a further question's prompt like the first one's, such as with a dialog's options or after a conversation.
    prompt_for: Callable[[str, str | None, Examples], Prompt] | None = None
    examples: Examples | None = None  # of the task, if a study has some
    options: Options = ()  # in a study that answers by likelihood, each answer is one of these
    in_conversation: bool = False  # then the question is its last message
    in_study: bool = False  # then a method that lacks a part raises, where it would otherwise go on without
    edits: Mapping[str, EditMethod] = field(default_factory=dict)  # the methods behind `answers`, by the same names

    def ask(
        self, text: str, *, system_prompt: str | None = None, examples: Examples = ()
    ) -> Generator[Question, Outcome, Generation]:
        """`answer = yield from case.ask(text)` gives the unsteered answer to `text`, with the request's settings.

        With a `system_prompt` of its own, it is taken for another task, and so is written even if there are `options`.
        """
        question = self._question(text, system_prompt, examples)
        return (yield question).variants[BASE].generation

    def ask_with(self, edit: EditMethod) -> Generator[Question, Outcome, Generation]:
        """`answer = yield from case.ask_with(method)` gives the question's answer under a method that edits."""
        if self.in_conversation:
            raise InputError("`ask_with` needs a single question, and this is a conversation.")
        for name, known in self.edits.items():
            if isinstance(known, Method) and isinstance(edit, Method) and known.is_same(edit):
                return self.answers[name]
        asked = self._question(self.tagging.text, None, ())
        tags = tuple(project(self.tagging, asked.prompt.offsets))
        outcome = yield replace(asked, tags=tags, tagging=self.tagging, methods={"edit": edit}, answer_base=False)
        return outcome.variants["edit"].generation

    def _question(self, text: str, system_prompt: str | None, examples: Examples) -> Question:
        request, limit = self.request, self.request.max_new_tokens
        if self.prompt_for:
            prompt = self.prompt_for(text, system_prompt, examples)
        else:
            system = system_prompt or request.instruction
            prompt = self.network.prompt(system, text, limit, examples=examples, around=request.around)
        options = () if system_prompt else self.options
        return Question(prompt, limit, sampling=self.sampling, options=options)

    def text(self, answer: Generation) -> str:
        return answer.text(self.network)

    def unmixed(self) -> "Choice":
        """Chooses the base answer, for a question that is wholly in the source language."""
        reason = (
            f"This is the base answer, since the question has no language beside {language_name(self.request.source)}."
        )
        return Choice(self.answers[BASE], BASE, reason)


@dataclass(frozen=True, eq=False)
class Choice:
    """What a method that chooses returns: an answer from `case.answers` or `case.ask`, its origin, and the reason.

    Example:
        def always_canvas(case):
            return Choice(case.answers["canvas"], "canvas", "This method always keeps CANVAS's answer.")
    """

    answer: Generation
    origin: str  # "base", "canvas", or the method's own word for where the answer came from
    reason: str  # a sentence for the user
    restated_question: str | None = None


Plan = Generator[Question, Outcome, Choice]


def fitted_by(
    fit: Callable[..., Weights], *, gradients: bool = False, target: bool = True
) -> Callable[[_Function], _Function]:
    """Gives a method its fit step. `fit` takes a `TrainingSet` and any settings, and returns tensors by name.

    The method gets those tensors as `weights`. If the step needs `gradients`, `canvas fit` loads the model as
    `trainable`. With `target=False`, its questions need no target-language counterpart.

        @fitted_by(find_shift)  # it returns {"shift": a tensor of [d]}
        def shift(question, weights):
            return Edit(layers=[8], apply=lambda layer, hidden: hidden + weights["shift"])
    """

    def mark(function: _Function) -> _Function:
        function.fit_step = fit  # type: ignore[attr-defined]
        function.needs_gradients = gradients  # type: ignore[attr-defined]
        function.needs_target = target  # type: ignore[attr-defined]
        return function

    return mark


def in_one_pass(function: _Function) -> _Function:
    """Marks a method that reads a question's tags but not its states, so that its answer needs no clean pass.

    Example:
        @in_one_pass
        def damp(question):
            return Edit(question.tagged("target"), [8], apply=lambda layer, hidden: 0.9 * hidden)
    """
    function.reads_states = False  # type: ignore[attr-defined]
    return function


@dataclass(frozen=True, eq=False)
class Method:
    """A method's function with its settings and weights, which calling it passes on. Make one with `load_method`."""

    name: str
    function: Function
    reference: str  # what `load_method` finds the function by
    sha256: str  # of its version, or else of its source file, and of its weights once it has them
    version: int | None = None  # only a built-in method has one
    settings: Mapping[str, Any] = field(default_factory=dict)  # those that were given
    weights: Weights | None = field(default=None, repr=False)
    fit: FitInfo | None = None
    # `weights`, copied once to each device
    _placed: dict[torch.device, Weights] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, function: Function, name: str | None = None, reference: str | None = None) -> Self:
        if isinstance(function, partial) and not function.args:
            return cls.of(function.func, name, reference).with_settings(function.keywords)
        named = function if hasattr(function, "__name__") else type(function)
        name = name or named.__name__
        if not inspect.signature(function).parameters:
            raise InputError(f"The method {name!r} takes no argument. Give it one, `question` or `case`.")
        reference = reference or f"{named.__module__}:{named.__qualname__}"
        if named.__module__ != f"{builtin.__name__}.{named.__qualname__}":
            return cls(name, function, reference, source_sha256(named))
        listed = named.__qualname__.replace("_", "-")
        version = BUILT_IN[listed].version
        return cls(name, function, reference, migrations.method_hash(listed, version), version)

    @property
    def chooses(self) -> bool:
        return next(iter(inspect.signature(self.function).parameters)) == "case"

    @property
    def fit_step(self) -> Callable[..., Weights] | None:
        return getattr(self.function, "fit_step", None)

    @property
    def awaits_weights(self) -> bool:
        return self.fit_step is not None and self.weights is None

    @property
    def needs_gradients(self) -> bool:
        return getattr(self.function, "needs_gradients", False)

    @property
    def counterparts(self) -> tuple[str, ...]:
        """The fields that its fit needs of each question."""
        return ("source_question", "target_question")[: 1 + getattr(self.function, "needs_target", True)]

    @property
    def reads_states(self) -> bool:
        return reads_states(self.function)

    @property
    def info(self) -> MethodInfo:
        defaults = {name: each.default for name, each in self._parameters().items() if each.default is not each.empty}
        settings = to_jsonable_python(defaults | dict(self.settings), fallback=_described)
        return MethodInfo(name=self.name, settings=settings, version=self.version, sha256=self.sha256, fit=self.fit)

    def is_same(self, other: "Method") -> bool:
        """Whether two methods give the same answers, whatever their names."""
        same_code = self.function is other.function and self.sha256 == other.sha256
        return same_code and self.info.settings == other.info.settings

    def with_weights(self, weights: Weights, fit: FitInfo) -> Self:
        hashed = json.dumps([self.sha256, to_jsonable_python(weights, fallback=_described)], sort_keys=True)
        return replace(self, sha256=text_sha256(hashed), weights=weights, fit=fit, _placed={})

    def with_settings(self, given: Mapping[str, Any]) -> Self:
        known, settings = self._parameters(), dict(self.settings)
        for name, value in given.items():
            if name not in known and not _takes_any(self.function):
                has = f"It has: {', '.join(known)}." if known else "It has none."
                raise InputError(f"The method {self.name!r} has no setting {name!r}. {has}")
            if self.fit and self.fit_step and name in _settings_of(self.fit_step):
                raise InputError(f"The setting {name!r} of {self.name!r} was fixed by fitting. Fit it again.")
            settings[name] = self._converted(known[name], value) if name in known else value
        return replace(self, settings=settings)

    def settings_for(self, function: Function) -> dict[str, Any]:
        """Gives the settings that `function` names. It is the method's own function or its fit step."""
        own, known = _settings_of(function), self._parameters()
        return {
            name: value
            for name, value in self.settings.items()
            if name in own or (name not in known and _takes_any(function))
        }

    def _shipped_for(self) -> list[str]:
        """The models that weights are shipped for. There are none once a setting of the fit is changed."""
        return [] if self.fit_step and self.settings_for(self.fit_step) else list(shipped_files(self.reference))

    def _not_fitted(self) -> InputError:
        comes = f"It comes fitted only for {', '.join(models)}. " if (models := self._shipped_for()) else ""
        return InputError(
            f"The method {self.name!r} has to be fitted first. {comes}Run `canvas fit --method "
            f"{self.reference} --data DATA --out FILE`, and give FILE as the method."
        )

    def check_ships_for(self, model: str) -> None:
        """Raises if the method needs weights and none are shipped for a model of this name, before that is loaded."""
        if self.awaits_weights and model not in self._shipped_for():
            raise self._not_fitted()

    def check_ready(self, model: ModelInfo | None = None) -> None:
        """Raises unless it has what it needs to run, and on `model` if one is given."""
        if self.awaits_weights and not (self._shipped_for() and (not model or shipped_file(self.reference, model))):
            raise self._not_fitted()
        for name, parameter in _settings_of(self.function).items():
            if parameter.default is parameter.empty and name not in self.settings:
                raise InputError(f"The method {self.name!r} needs a value for its setting {name!r}.")
        if self.fit and model and _identity(self.fit.model, self.fit) != _identity(model_name(model), model):
            raise InputError(
                f"The method {self.name!r} was fitted for {_model_label(self.fit.model, self.fit)}, not for "
                f"{_model_label(model.name, model)}. Use that model, or fit it again for this one."
            )

    def __call__(self, subject: Any) -> Any:
        arguments = self.settings_for(self.function)
        if self.weights is not None:
            device = subject.network.device if self.chooses else subject.device
            if device not in self._placed:
                self._placed[device] = {name: tensor.to(device) for name, tensor in self.weights.items()}
            arguments["weights"] = dict(self._placed[device])
        return self.function(subject.copy_on_read() if isinstance(subject, Activations) else subject, **arguments)

    def _parameters(self) -> dict[str, inspect.Parameter]:
        return (_settings_of(self.fit_step) if self.fit_step else {}) | _settings_of(self.function)

    def _converted(self, parameter: inspect.Parameter, value: Any) -> Any:
        """Converts a setting's value to the type that its parameter is annotated with."""
        owner = self.function if parameter.name in _settings_of(self.function) else self.fit_step
        try:
            return TypeAdapter(get_type_hints(owner, include_extras=True)[parameter.name]).validate_python(value)
        except ValidationError as error:
            complaint = error.errors()[0]["msg"]
            raise InputError(f"The method {self.name!r} cannot use {parameter.name}={value!r}. {complaint}.") from None
        except (KeyError, NameError, TypeError, PydanticUserError):
            return value  # It has no annotation, or one such as Tensor that pydantic does not know.


def model_name(model: ModelInfo) -> str:
    """A Hub id, or a folder's whole path, which is the same from wherever it is given."""
    return str(Path(model.name).resolve()) if model.revision is None and Path(model.name).is_dir() else model.name


def _settings_of(function: Function) -> dict[str, inspect.Parameter]:
    _, *others = inspect.signature(function).parameters.values()
    named = (each for each in others if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL))
    return {each.name: each for each in named if not (each.name == "weights" and hasattr(function, "fit_step"))}


def _takes_any(function: Function) -> bool:
    return any(each.kind is each.VAR_KEYWORD for each in inspect.signature(function).parameters.values())


def _described(value: Any) -> Any:
    """Gives a stand-in for a setting or a weight that JSON cannot hold: a tensor's hash, or else a name or a repr."""
    if isinstance(value, Tensor):
        return hashlib.sha256(value.detach().cpu().contiguous().flatten().view(torch.uint8).numpy().data).hexdigest()
    return getattr(value, "__qualname__", None) or repr(value)


def _identity(name: str, model: ModelInfo | FitInfo) -> tuple[str | None, ...]:
    return name, model.revision, model.adapter.sha256 if model.adapter else None, model.template


def _model_label(name: str, model: ModelInfo | FitInfo) -> str:
    details = [f"revision {model.revision[:12]}"] if model.revision else []
    details += [f"adapter {model.adapter.name}, {model.adapter.sha256[:12]}"] if model.adapter else []
    details += [f"template {model.template!r}"] if model.template else []
    return f"{name} ({'; '.join(details)})" if details else name
