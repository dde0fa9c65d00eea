"""Finding clips that are filed under the wrong word."""

from lipmodels.auditing.run import Suspect, audit

__all__ = ["Suspect", "audit"]
