from canvas_core.methods.builtin.thorough import thorough as recommend

__all__ = ["recommend"]
