"""Running a study, on the engine or an endpoint. This is the only part of `bench` that imports torch."""
