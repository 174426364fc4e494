"""For `what-if` alone, until it reads Coverage."""

from webhook.placement.causes import Cause
from webhook.placement.forecast import Blockage, Forecast


def obstacles_in(predicted: Forecast) -> list[Cause]:
    return Blockage(0, predicted.causes, predicted.contests).reasons
