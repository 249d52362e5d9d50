"""Each module has `recommend(case: Case) -> Plan` (see `canvas_core.recommend.case`)."""
