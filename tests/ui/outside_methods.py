"""Methods as an operator would write them, in a file that the package knows nothing of."""

from canvas_core import Choice, Edit

FILE = __file__


def halve(question):
    layers = range(question.depth // 2, question.depth - 1)
    return Edit(layers=layers, tokens=question.tagged("target"), apply=lambda layer, hidden: hidden / 2)


def polite(case):
    asked = yield from case.ask(f"Please tell me: {case.request.question}")
    return Choice(asked, origin="<i>polite</i>", reason="It was asked <i>nicely</i>.")


def idle(question):
    return None


def too_deep(question):
    return Edit(layers=[500], apply=lambda layer, hidden: hidden)


def fails_while_writing(question):
    return Edit(layers=[1], generated=lambda layer, hidden: hidden[:, :1])


def fails_to_choose(case):
    raise KeyError("<b>none</b>")
