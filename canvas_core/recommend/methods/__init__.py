"""The methods that a request may name as its `recommender`. Each module has `recommend(case: Case) -> Plan`."""
