"""One call on the model behind a button of its own, such as a draft or a sweep: its wait in line and its Stop."""

from collections.abc import Callable, Generator
from contextlib import closing
from itertools import chain
from typing import TYPE_CHECKING, Any

import gradio as gr

from canvas_core import Comparison, InputError, ModelError
from canvas_core.figures.markup.text import alert, caption
from canvas_core.serving.work import once
from ui.hosting.events import INSTANT, ON_MODEL, on_failure
from ui.hosting.host import ModelHost
from ui.hosting.runs import NeverRan, PageRun, Visit

if TYPE_CHECKING:
    from canvas_core import Lab

Values = dict[Any, Any]


def check_same_model(lab: "Lab", result: Comparison) -> None:
    """Keeps a view of one model from standing under the answers of another."""
    if lab.info.name != result.model.name:
        raise InputError(f"The answers are from {result.model.name}, and the model here is another. Press Run first.")


class Errand:
    def __init__(self, name: str, button: gr.Button) -> None:
        """Adds a Stop button for `button`. Make it right after that button, in a row."""
        self.visit, self._button = gr.State(Visit()), button
        self._stop = gr.Button(
            "Stop",
            size="md",
            scale=0,
            min_width=76,
            interactive=False,
            elem_id=f"{name}-stop",
            elem_classes="leave-line",
        )

    def wire(self, handler: Callable[..., Any], inputs: set[Any], outputs: set[Any], note: gr.HTML) -> Any:
        """Connects both buttons, and gives the main one's event. A lost connection is reported in `note`."""
        event = gr.on(self._button.click, handler, inputs | {self.visit}, outputs | {self._stop}, **ON_MODEL)
        on_failure(event, self._stoppable(False), note, "There is no result.")
        gr.on(self._stop.click, Visit.stop, self.visit, **INSTANT)
        return event

    def doing(
        self,
        values: Values,
        models: ModelHost,
        working: str,
        say: Callable[[str], Values],
        *call: Any,
        draw: Callable[[Any], str] | None = None,
        outdated: Callable[[], bool] = lambda: False,
    ) -> Generator[Values, None, Any]:
        """Waits in line and returns `models.call(*call)`, or shows why not and returns None. `say` shows markup.

        With `draw`, the call yields steps. Each is shown as it comes, Stop ends them, and the last is returned.
        A step of None asks for the word aligner. The call also ends once it is `outdated`.
        """
        run = PageRun(values[self.visit], outdated)
        try:
            with run.in_line(models, working) as notes:
                for note in notes:
                    yield say(caption(note)) | self._stoppable(True)
                with closing(models.stream_in_turn(*(call if draw else (once, *call)))) as steps:
                    for step in chain([run.first(models, steps)], steps):
                        if draw and step is None:
                            yield from (say(caption(note)) for note in models.set_up.aligner(run.is_over))
                            if run.is_over():
                                raise NeverRan("Stopped.")
                        elif draw:
                            yield say(draw(step))
                            if run.is_over():
                                break
                yield (say(draw(step)) if draw else {}) | self._stoppable(False)
                return step
        except NeverRan as reason:
            yield say(caption(str(reason))) | self._stoppable(False)
        except (InputError, ModelError) as error:
            yield say(alert(str(error))) | self._stoppable(False)
        return None

    def _stoppable(self, waiting: bool) -> Values:
        return {self._stop: gr.update(interactive=waiting)}
