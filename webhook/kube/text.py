"""Where a check that was written for 0.1.0 finds these."""

from webhook.common.text import counted, printable, shortened, some_of

__all__ = ["counted", "printable", "shortened", "some_of"]
