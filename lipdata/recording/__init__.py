"""`record`: prompting a volunteer in the browser, and judging each take while they are there."""

from lipdata.recording.routes import record

__all__ = ["record"]
