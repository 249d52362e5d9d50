"""A visitor's own questions: the limits of the page, and their study, run in short pieces."""

MAX_UPLOAD_BYTES = 2_000_000
