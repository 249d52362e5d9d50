"""The curves and α of a question that is still being typed. No answer is generated, and no place in line is taken."""

from collections.abc import Callable
from contextlib import closing
from typing import TYPE_CHECKING, Any

from canvas_core import Comparison, InputError, ModelError, Request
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
            result = models.call_if_idle(_measured, request)
        except (InputError, ModelError) as error:
            return {"markup": panels.no_figure(entered, str(error))}
        return {"markup": panels.figure(result, entered)} if result else {"busy": True}

    return preview


def _measured(lab: "Lab", request: Request) -> Comparison:
    """Gives the result before its answers."""
    with closing(lab.stream(request.but(max_new_tokens=1, rand=False, recommend=False))) as results:
        return next(results)
