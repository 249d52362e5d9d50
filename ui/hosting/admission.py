from canvas_core.serving.admission import Admission

__all__ = ["Admission"]
