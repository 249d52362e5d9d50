"""Running a study on the engine. This is the only part of `bench` that imports torch."""
