"""CANVAS as the paper words it: one question, whole passes, `model.generate`. It shares no code with the engine."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity
from transformers import AutoModelForCausalLM, AutoTokenizer

SYSTEM = (
    "You are a short-answer QA system. Return only the final answer as a short phrase. "
    "Answer must be in English. No explanation."
)


@dataclass
class Generated:
    ids: tuple[int, ...]
    logprobs: list[float]
    text: str


@dataclass
class Steered:
    gamma: float
    alpha: float
    answer: Generated
    edit: Callable[[], ExitStack]  # attaches the hooks again


class Plain:
    def __init__(self, name: str | Path, dtype: torch.dtype = torch.float32, device: str = "cpu") -> None:
        self.tokenizer: Any = AutoTokenizer.from_pretrained(name)
        self.model: Any = AutoModelForCausalLM.from_pretrained(name, dtype=dtype)
        self.model.to(device).eval()
        decoder = self.model.get_decoder()
        self.blocks = decoder.layers if hasattr(decoder, "layers") else decoder.h

    def encode(self, question: str) -> tuple[Tensor, list[int]]:
        """The prompt's ids [1, tokens], and the positions of the question in it."""
        messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": question}]
        text = self.tokenizer.apply_chat_template(
            messages, tokenize=False, add_generation_prompt=True, enable_thinking=False
        )
        text = text.replace(f"{date.today():%d %B %Y}", "01 January 2026")  # as SmolLM3's template writes it
        start = text.rindex(question)
        encoded = self.tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)
        span = [i for i, (a, b) in enumerate(encoded["offset_mapping"]) if a < start + len(question) and b > start]
        return torch.tensor([encoded["input_ids"]], device=self.model.device), span

    @torch.inference_mode()
    def generate(self, question: str, max_new_tokens: int) -> Generated:
        ids, _ = self.encode(question)
        output = self.model.generate(
            ids,
            attention_mask=torch.ones_like(ids),
            max_new_tokens=max_new_tokens,
            do_sample=False,
            use_cache=True,
            output_logits=True,
            return_dict_in_generate=True,
        )
        new = output.sequences[0, ids.shape[1] :].tolist()
        logprobs = [float(step[0].log_softmax(-1)[token]) for step, token in zip(output.logits, new, strict=True)]
        return Generated(tuple(new), logprobs, self.tokenizer.decode(new, skip_special_tokens=True).strip())

    @torch.inference_mode()
    def states(self, question: str) -> tuple[Tensor, Tensor]:
        """The question's hidden states and its blocks' own outputs, both float32 [L, span, d]."""
        ids, span = self.encode(question)
        outputs: list[Tensor] = []

        def keep(_module: Any, _inputs: Any, output: Any) -> None:
            outputs.append(_hidden(output)[0, span].float())

        with ExitStack() as hooks:
            for block in self.blocks:
                hooks.enter_context(block.register_forward_hook(keep))
            last = self.model.get_decoder()(input_ids=ids, use_cache=False).last_hidden_state[0, span].float()
        return torch.stack([*outputs[:-1], last]), torch.stack(outputs)

    def canvas(
        self,
        question: str,
        tags: Sequence[str],
        max_new_tokens: int,
        layers: Sequence[int] | None = None,
        alpha: float | None = None,
        turn: Callable[[Tensor], Tensor] | None = None,
    ) -> Steered:
        """`tags` has one entry per question token. `turn` may replace the canvases [len(layers), d]."""
        depth = len(self.blocks)
        layers = list(layers or range(7 * depth // 10, depth))
        source, target = ([i for i, tag in enumerate(tags) if tag == wanted] for wanted in ("source", "target"))
        hidden, outputs = self.states(question)
        mixed, to, away = (hidden[layers][:, tokens].mean(1) for tokens in (source + target, source, target))
        gamma = float(cosine_similarity(mixed, to - away, dim=-1).mean())
        if alpha is None:
            alpha = min(0.75, max(0.05, 0.45 - 1.5 * gamma))
        canvases = outputs[layers][:, source].mean(1)
        canvases = turn(canvases) if turn else canvases
        _, span = self.encode(question)
        places = [span[i] for i in target]

        def pull_toward(canvas: Tensor) -> Callable[..., None]:
            def hook(_module: Any, _inputs: Any, output: Any) -> None:
                states = _hidden(output)
                if states.shape[1] > 1:
                    states[0, places] = ((1 - alpha) * states[0, places].float() + alpha * canvas).to(states.dtype)

            return hook

        def edit() -> ExitStack:
            hooks = ExitStack()
            for layer, canvas in zip(layers, canvases, strict=True):
                hooks.enter_context(self.blocks[layer].register_forward_hook(pull_toward(canvas)))
            return hooks

        with edit():
            return Steered(gamma, alpha, self.generate(question, max_new_tokens), edit)

    def anchor_bias(self, hidden: Tensor, source_question: str, target_question: str) -> Tensor:
        """Raw matched anchor bias [L] of a question's hidden states."""
        source, target = (self.states(text)[0].mean(1) for text in (source_question, target_question))
        return cosine_similarity(hidden.mean(1), source, dim=-1) - cosine_similarity(hidden.mean(1), target, dim=-1)


def _hidden(output: Any) -> Tensor:
    return output[0] if isinstance(output, tuple) else output
