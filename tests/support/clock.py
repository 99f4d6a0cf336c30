from datetime import UTC, datetime, timedelta


class Clock:
    """A `clock` setting that moves only when told to."""

    def __init__(self):
        self.now = datetime(2026, 3, 10, 9, tzinfo=UTC)

    def __call__(self):
        return self.now

    def advance(self, **duration):
        self.now += timedelta(**duration)
