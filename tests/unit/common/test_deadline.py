import contextvars
import math

import pytest

from webhook.common import deadline

PAST, NEVER = -math.inf, math.inf


def test_only_a_deadline_that_has_passed_stops_the_work():
    deadline.check()
    with deadline.until(NEVER):
        deadline.check()
    with pytest.raises(deadline.OutOfTime), deadline.until(PAST):
        deadline.check()
    deadline.check()


@pytest.mark.parametrize("inner", [None, NEVER])
def test_an_inner_deadline_replaces_the_outer_one_until_it_ends(inner):
    with deadline.until(PAST):
        with deadline.until(inner):
            deadline.check()
        with pytest.raises(deadline.OutOfTime):
            deadline.check()


def test_one_review_does_not_see_the_deadline_of_another():
    with deadline.until(PAST):
        contextvars.Context().run(deadline.check)


def test_a_long_loop_gets_every_item_and_stops_at_a_deadline():
    assert list(deadline.checking(range(1000))) == list(range(1000))
    items = deadline.checking(range(1000))
    next(items)
    with pytest.raises(deadline.OutOfTime), deadline.until(PAST):
        list(items)


def test_running_out_of_time_is_not_taken_for_a_fault():
    assert not issubclass(deadline.OutOfTime, Exception)
