from canvas_core.methods.builtin.restate import restate as recommend

__all__ = ["recommend"]
