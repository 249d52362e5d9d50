"""The curves and α of a question that is still being typed. No answer is generated, and no place in line is taken."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from typing import TYPE_CHECKING, Any

from canvas_core import Comparison, InputError, ModelError, Request
from canvas_core.serving.admission import Admission
from ui.hosting.host import ModelHost
from ui.live import panels
from ui.live.form import AskForm

if TYPE_CHECKING:
    from canvas_core import Lab


def previewer(form: AskForm, models: ModelHost) -> Callable[[Any], dict[str, Any]]:
    """Gives the function that result.js calls with the form's values after a pause in typing."""

    def preview(entered: Any) -> dict[str, Any]:
        """Gives the picture's `markup`, or says whether the model is `busy`, so that it is worth asking again."""
        if not (models.is_live and models.state in ("ready", "loading") and form.accepts(entered)):
            return {"busy": False}
        try:
            request = form.request({box: entered[name] for name, box in form.fields.items()})
            result = models.call_if_idle(_measured, request, models.admission)
        except (InputError, ModelError) as error:
            return {"markup": panels.no_figure(entered, str(error))}
        return {"markup": panels.figure(result, entered)} if result else {"busy": True}

    return preview


class _ModelWanted(Exception):
    """Somebody has joined the line for the model."""


def _measured(lab: "Lab", request: Request, line: Admission) -> Iterator[Comparison]:
    """Yields the result before its answers, unless it has given way, which it does at the next layer."""
    mine = threading.get_ident()

    def give_way(*_: Any) -> None:
        if threading.get_ident() == mine and any(line.counts().values()):
            raise _ModelWanted

    results = lab.stream(request.but(max_new_tokens=1, rand=False, recommend=False))
    with closing(results), suppress(_ModelWanted), ExitStack() as hooks:
        for layer in lab.network.layers:
            hooks.enter_context(layer.register_forward_pre_hook(give_way))
        yield next(results)
