"""The exceptions.  Those that end an attempt are not Exceptions, so few handlers catch them."""

# After these, the same request may be sent again shortly.
TRANSIENT = ("store_unavailable", "outcome_unknown", "not_running", "rate_limited")


class Error(Exception):
    """A refusal.  drover-protocol(7) lists the codes."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code

    def __reduce__(self) -> tuple[type["Error"], tuple[str, str]]:
        return type(self), (self.code, str(self))


class Unrecoverable(Exception):
    """A handler raises this when another attempt would fail too."""


class WaitTimeout(Unrecoverable):
    """Nobody answered a gate, or sent an event, in time."""


class Interrupted(BaseException):
    """Raised inside a handler whose job is cancelled, or whose supervisor stops."""


class TimedOut(Interrupted):
    """Raised inside a handler when its job's timeout has passed."""


class Suspended(BaseException):
    """Ends an attempt whose job is to wait.  The handler will be called again from the top."""


class Snoozed(Suspended):
    def __init__(self, delay_ms: int) -> None:
        super().__init__(delay_ms)
        self.delay_ms = delay_ms
