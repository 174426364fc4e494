"""Ruling words out by their letters never changes which one is taken to be meant."""

import random

from webhook.common.spelling import closest, most_similar

# With so many words, none is ruled out beforehand.
UNLIKE = [f"{number:030}" for number in range(100)]


def test_few_words_give_the_answer_that_many_do():
    chance, found = random.Random(0), set()
    for _ in range(500):
        written, *known = ("".join(chance.choices("aAbc-", k=chance.randint(0, 9))) for _ in "1234")
        near, similar = closest(written, known), most_similar(written, known, 0.7)
        assert near == closest(written, known + UNLIKE)
        assert similar == most_similar(written, known + UNLIKE, 0.7)
        found.add((near is None, similar is None))
    assert len(found) == 4
