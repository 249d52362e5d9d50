"""Lab: one loaded model, and the calls that users make on it."""

import os
import time
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar, overload

import torch
from transformers import BatchEncoding

from canvas_core import comparison
from canvas_core.conversation.chat import Chat, Message, Replies, chat_of
from canvas_core.conversation.replies import stream_replies
from canvas_core.engine import loader, pipeline
from canvas_core.engine.activations import Activations
from canvas_core.engine.edit import plan_edit
from canvas_core.engine.hardware import is_out_of_memory
from canvas_core.engine.network import Network
from canvas_core.engine.user_passes import steering
from canvas_core.errors import InputError, out_of_memory
from canvas_core.insight.results import Forms, Lens, Sweep, Trace
from canvas_core.insight.trace import stream_trace
from canvas_core.insight.views import ALPHAS, forms, lens, sweep
from canvas_core.methods import fitting
from canvas_core.methods.method import Method
from canvas_core.methods.prompts import draft_of, restating_question, translation_question
from canvas_core.methods.registry import MethodLike, Methods, for_model, load_method, load_methods
from canvas_core.progress import OnProgress
from canvas_core.request import Request
from canvas_core.result import Comparison, ModelInfo
from canvas_core.tagging import language_name, tag

_Result = TypeVar("_Result")
_TWO_WAYS = "For a model that is loaded already, use Lab.from_model(model, tokenizer). For a name, Lab.load(name)."


class Counterparts(NamedTuple):
    source_question: str
    target_question: str


class Lab:
    """One loaded model, and the calls that answer, steer and measure questions on it.

    Make one with `Lab.load` or `Lab.from_model`. It is safe to share between threads.

        lab = Lab.load()
        print(lab.compare("Who wrote 햄릿?").canvas.text)
    """

    def __init__(self, network: Network, info: ModelInfo | None = None) -> None:
        if not isinstance(network, Network) or info is None:
            raise InputError(_TWO_WAYS)
        self.network = network  # for the engine's other callers; not part of the public API
        self.info = info

    @classmethod
    def load(
        cls,
        model: str | os.PathLike[str] | None = None,
        dtype: str = "float32",
        *,
        device: str = "auto",
        quantize: str = "auto",
        optimize: bool = True,
        trainable: bool = False,
        revision: str | None = None,
        adapter: str | os.PathLike[str] | None = None,
        template: str | None = None,
        on_progress: OnProgress | None = None,
    ) -> Self:
        """Loads a model, and gives a Lab for it.

        Args:
            model: A Hub id or a folder. The default is $CANVAS_MODEL, or else the first preset that fits and downloads.
            dtype: float32, bfloat16, float16, or auto for what suits the hardware.
            device: Where the model runs, such as cpu or cuda. The default, auto, chooses.
            quantize: nf4, int8, none, or auto, which quantises only a named model that does not fit in 16 bits.
            optimize: If False, plain transformers runs the model, with none of the speed-ups.
            trainable: If True, the model is not packed for a CPU, so that gradients can flow to an edit.
            revision: A branch, a tag or a commit on the Hub.
            adapter: A peft adapter's Hub id or folder.
            template: A plain template, such as "Q: {question}\\nA:", that replaces the chat template.
            on_progress: A function that is called with a `Progress` as the model loads.

        Example:
            lab = Lab.load("Qwen/Qwen3-1.7B", dtype="auto")
        """
        if not isinstance(model, str | os.PathLike | None):
            raise InputError(_TWO_WAYS)
        if not isinstance(adapter, str | os.PathLike | None):
            raise InputError(f"The adapter must be a Hub id or a folder. {_TWO_WAYS}")
        loaded = loader.load(
            os.fspath(model) if model else os.environ.get("CANVAS_MODEL"),
            dtype,
            device,
            on_progress or (lambda _: None),
            quantize,
            optimize=optimize,
            trainable=trainable,
            revision=revision,
            adapter=os.fspath(adapter) if adapter else None,
            template=template,
        )
        return cls(*loaded)

    @classmethod
    def from_model(
        cls, model: Any, tokenizer: Any, *, template: str | None = None, revision: str | None = None
    ) -> Self:
        """Gives a Lab for a transformers or peft model that is loaded already, and leaves the model as it is.

        `template` is as for `load`. `revision` is only recorded: it says which commit the weights are, since a loaded
        model does not know.

            model = AutoModelForCausalLM.from_pretrained("Qwen/Qwen3-1.7B")
            lab = Lab.from_model(model, AutoTokenizer.from_pretrained("Qwen/Qwen3-1.7B"))
        """
        return cls(*loader.around_model(model, tokenizer, template, revision))

    @property
    def model(self) -> Any:
        """The transformers model, for `steer`. One that `load` has packed for a CPU cannot be trained or saved."""
        self.network.finish_packing()
        return self.network.module if self.network.owner is None else self.network.owner

    @property
    def tokenizer(self) -> Any:
        """The model's transformers tokenizer, such as for decoding what `generate` gives inside `steer`."""
        return self.network.chat.tokenizer

    def compare(
        self,
        question: Request | str,
        source: str | None = None,
        target: str | None = None,
        source_question: str | None = None,
        target_question: str | None = None,
        max_new_tokens: int | None = None,
        *,
        methods: Methods | None = None,
        **options: Any,
    ) -> Comparison:
        """Answers one question as it is (base), with CANVAS, and with each of `methods`.

        A setting that is not given is taken from `question` if that is a `Request`, and otherwise has its default.

        Args:
            question: The text of the question, or a `Request`.
            source: The code of the language to answer in and to steer toward. The default is "en".
            target: The code of the question's other language. By default it is detected.
            source_question: The same question wholly in the source language.
            target_question: The same question wholly in the target language. With both, anchor bias is measured against
                them, and not estimated from the question's own tokens.
            max_new_tokens: The most tokens that an answer may have. The default is 64.
            methods: One further method, a list of them, or a dict of them by name (see docs/extending.md).
            options: The other fields of `Request`.

        Example:
            result = lab.compare("Who wrote 햄릿?", methods=["translate"])
            print(result.base.text, result.canvas.text, result.variants["translate"].text)
        """
        results = self.stream(
            question, source, target, source_question, target_question, max_new_tokens, methods=methods, **options
        )
        return deque(results, maxlen=1)[0]

    def stream(
        self,
        question: Request | str,
        source: str | None = None,
        target: str | None = None,
        source_question: str | None = None,
        target_question: str | None = None,
        max_new_tokens: int | None = None,
        *,
        methods: Methods | None = None,
        **options: Any,
    ) -> Generator[Comparison, None, None]:
        """Takes the arguments of `compare`, and yields a result without the answers, then one for each step.

        Bad input raises here, not at the first item. Decoding advances only when the next item is asked for.

            for result in lab.stream("Who wrote 햄릿?"):
                print(result.canvas.text)
        """
        started = time.perf_counter()
        named = {
            "source": source,
            "target": target,
            "source_question": source_question,
            "target_question": target_question,
            "max_new_tokens": max_new_tokens,
        }
        request = _request(question, {name: value for name, value in named.items() if value is not None} | options)
        prepared = self._prepare(request, self._methods(methods))
        return _with_memory_explained(comparison.stream(self.network, self.info, prepared, started))

    def compare_many(
        self,
        requests: Iterable[Request | str],
        batch_size: int = pipeline.BATCH_SIZE,
        *,
        methods: Methods | None = None,
    ) -> list[Comparison]:
        """Answers several questions in shared batches of up to `batch_size`, and gives their results in order.

        Each request keeps its own settings, and `methods` is as for `compare`. A result's `seconds` is the mean time
        per question.

            results = lab.compare_many(["Who wrote 햄릿?", Request(question="Who wrote Гамлет?", rand=True)])
        """
        if isinstance(requests, str):
            raise InputError("compare_many takes a list of questions. For one question, use compare.")
        if batch_size < 1:
            raise InputError(f"The batch size must be at least 1, not {batch_size}.")
        started, checked, loaded = time.perf_counter(), _requests(requests, {}), self._methods(methods)
        prepared = [self._prepare(request, loaded) for request in checked]
        with _memory_explained():
            return comparison.compare_all(self.network, self.info, prepared, batch_size, started)

    def chat(self, messages: Iterable[Message] | Chat, **options: Any) -> Replies:
        """Writes the next reply to a conversation three ways: plain, told to follow the user's language, and steered.

        Each message is a dict with `role` and `content`. `options` are the other fields of `Chat`.

            replies = lab.chat([
                {"role": "user", "content": "Who wrote Hamlet?"},
                {"role": "assistant", "content": "Shakespeare."},
                {"role": "user", "content": "¿Y cuándo lo escribió?"},
            ])
        """
        return deque(self.stream_chat(messages, **options), maxlen=1)[0]

    def stream_chat(self, messages: Iterable[Message] | Chat, **options: Any) -> Generator[Replies, None, None]:
        """Takes the arguments of `chat`, and yields a result with the measurements, then one for each step.

        Bad input raises here, not at the first item.

            for replies in lab.stream_chat([{"role": "user", "content": "¿Quién escribió Hamlet?"}]):
                print(replies)
        """
        return _with_memory_explained(stream_replies(self.network, chat_of(messages, **options)))

    @contextmanager
    def steer(
        self, questions: Request | str | Iterable[Request | str], method: MethodLike = "canvas", **options: Any
    ) -> Iterator[BatchEncoding]:
        """Yields the model's inputs for `questions`. Inside the block, your own `generate` or forward call is steered.

        `method` must be one that edits, or "none" for the unsteered baseline, and `options` are as for `compare`. Other
        inputs raise an InputError, and other threads' calls on this Lab wait.

            with lab.steer("Who wrote 햄릿?") as inputs:
                ids = lab.model.generate(**inputs, max_new_tokens=16)
        """
        if sampled := sorted(options.keys() & {"temperature", "top_p"}):
            raise InputError(f"steer does not generate. Give {sampled[0]} to the model's own generate.")
        ((name, loaded),) = self._methods([method]).items()
        if loaded.chooses:
            raise InputError(f"The method {name!r} chooses among answers and edits nothing. Use it with compare.")
        asked = [self._prepare(request, {name: loaded}).question for request in _requests(questions, options)]
        if not asked:
            raise InputError("There is no question to steer. Give one, or a list.")
        # Not in inference mode, so that gradients can flow through the edit later.
        with _memory_explained(), torch.no_grad():
            seen = zip(asked, pipeline.activations(self.network, asked), strict=True)
            edits = [plan_edit(name, question.methods[name], states) for question, states in seen]
            del seen
        with steering(self.network, [question.prompt for question in asked], edits) as inputs:
            yield inputs

    @overload
    def activations(self, questions: Request | str, **options: Any) -> Activations: ...
    @overload
    def activations(self, questions: list[str] | list[Request], **options: Any) -> list[Activations]: ...
    def activations(self, questions: Any, **options: Any) -> Any:
        """Gives a question's hidden states by layer and token, with its tags. A list of questions gives a list.

        Nothing is generated. `options` are as for `compare`.

            seen = lab.activations("Who wrote 햄릿?")
            korean = seen.states[0][seen.tagged("target")]  # [tokens, d], after the first block
        """
        asked = [self._prepare(request.but(max_new_tokens=1)).question for request in _requests(questions, options)]
        with _memory_explained():
            seen = [each.copied() for each in pipeline.activations(self.network, asked)]
        return seen[0] if isinstance(questions, Request | str) else seen

    def fit(
        self,
        method: MethodLike,
        requests: Iterable[Request],
        *,
        data_name: str | None = None,
        on_progress: OnProgress | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> Method:
        """Fits a method for this model, and gives the method with its weights. `save_method` stores it.

        Args:
            method: A method that has a fit step, in any form that `load_method` takes.
            requests: The questions to fit on, each with both counterparts. For `learned`, the source one is enough.
            data_name: A name for those questions, which is recorded with the weights.
            on_progress: A function that is called with a `Progress` as the fit goes on.
            checkpoint: A file through which the same call can take up a fit that was stopped.

        Example:
            fitted = lab.fit("direction", requests)
            result = lab.compare("Who wrote 햄릿?", methods=[fitted])
        """
        loaded, rows = load_method(method), list(requests)
        fitting.check_fittable(loaded, rows)
        data = fitting.TrainingSet(self.network, [row.composed() for row in rows], on_progress or (lambda _: None))
        with _memory_explained():
            return fitting.fit(
                loaded, data, self.info, data_name, Path(checkpoint).expanduser() if checkpoint else None
            )

    def sweep(self, question: Request | str, alphas: Sequence[float] = ALPHAS, **options: Any) -> Sweep:
        """Gives the answer, its probability and the anchor bias at each steering strength in `alphas`.

        All of them come from one batch. `options` are as for `compare`.

            lab.sweep("Who wrote 햄릿?", alphas=[0, 0.5, 1]).plot()
        """
        with _memory_explained():
            return sweep(self.network, self._prepare(_request(question, options)), alphas)

    def lens(self, question: Request | str, **options: Any) -> Lens:
        """Shows what each position decodes to at each layer, and each answer token's probability, for base and CANVAS.

        `options` are as for `compare`.

            lab.lens("Who wrote 햄릿?")  # a notebook draws the result
        """
        with _memory_explained():
            return lens(self.network, self._prepare(_request(question, options)))

    def forms(self, question: Request | str, **options: Any) -> Forms:
        """Answers the question, its counterparts and its `other_frame`, and measures its anchor bias.

        Both counterparts are needed. `options` are as for `compare`.

            lab.forms("Who wrote 햄릿?", source_question="Who wrote Hamlet?", target_question="누가 햄릿을 썼나요?")
        """
        with _memory_explained():
            return forms(self.network, _request(question, options).composed())

    def trace(self, question: Request | str, source_question: str | None = None, **options: Any) -> Trace:
        """Finds where the question gets lost, by giving one switched phrase at a time the states of its source words.

        `restored[phrase][layer]` is the share of the gap that a patch at that layer wins back. The gap is how much less
        likely the counterpart's answer is after the mixed question, in log-probability. Without `source_question`, the
        model drafts one. `options` are as for `compare`.

            trace = lab.trace("What is the capital of মিশর?", source_question="What is the capital of Egypt?")
            print(trace.reason or (trace.phrases[0].source_text, trace.restored[0][8]))
        """
        return deque(self.stream_trace(question, source_question, **options), maxlen=1)[0]

    def stream_trace(
        self, question: Request | str, source_question: str | None = None, **options: Any
    ) -> Generator[Trace, None, None]:
        """Takes the arguments of `trace`, and yields a result with an empty map, then one for each batch of layers.

        for trace in lab.stream_trace("Who wrote 햄릿?", source_question="Who wrote Hamlet?"):
            print(trace.restored)
        """
        given = {} if source_question is None else {"source_question": source_question}
        steps = stream_trace(self.network, self._prepare(_request(question, options | given)))
        return _with_memory_explained(step for step in steps if step is not None)

    def draft_counterparts(self, question: str, source: str = "en", target: str | None = None) -> Counterparts:
        """Has the model translate the question wholly into `source` and wholly into `target`. Check both before use.

        The target language is detected when it is not given.

            source_question, target_question = lab.draft_counterparts("Who wrote 햄릿?")
        """
        request = Request(question=question, source=source, target=target).composed()
        tagging = tag(request.question, request.source, request.target)
        target = request.target or tagging.target
        if target in (None, "und"):
            raise InputError(
                f"No language beside {language_name(request.source)} was recognised. Choose the target language first."
            )
        translations = [
            # The translation runs to its end, since a poor draft can still be edited.
            replace(restating_question(self.network, tagging), enough=None),
            translation_question(self.network, request.question, str(target)),
        ]
        with _memory_explained():
            outcomes = pipeline.run(self.network, translations)
        return Counterparts(*(draft_of(self.network, outcome) for outcome in outcomes))

    def _methods(self, methods: Methods | None) -> dict[str, Method]:
        loaded = {} if methods is None else load_methods(methods)
        return {name: for_model(method, self.info) for name, method in loaded.items()}

    def _prepare(self, request: Request, methods: dict[str, Method] | None = None) -> comparison.Prepared:
        return comparison.prepare(self.network, request.composed(), methods)


def _request(question: Request | str, options: dict[str, Any]) -> Request:
    if not isinstance(question, Request):
        return Request(question=question, **options)
    return question.but(**options) if options else question


def _requests(questions: Request | str | Iterable[Request | str], options: dict[str, Any]) -> list[Request]:
    several = isinstance(questions, Iterable) and not isinstance(questions, Request | str)
    listed: Any = questions if several else [questions]
    return [_request(each, options) for each in listed]


def _with_memory_explained(items: Generator[_Result, None, None]) -> Generator[_Result, None, None]:
    with _memory_explained():
        yield from items


@contextmanager
def _memory_explained() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        raise out_of_memory("for this", "Shorten the question, or use a smaller model") from error
