import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from tests.support.service import PATIENCE
from topictide.rpc import turns


@pytest.fixture
def flood(monkeypatch):
    """Two cores, on a clock that only sleeping moves. Each sleep brings a refusal that is due."""
    flood = SimpleNamespace(turns=turns.Turns(2), due=0, now=0.0)

    def sleep(seconds):
        flood.now += seconds
        if flood.due:
            flood.due -= 1
            flood.turns.note_refusal()

    monkeypatch.setattr(turns, "time", SimpleNamespace(sleep=sleep, monotonic=lambda: flood.now))
    return flood


def refuse(flood, calls):
    for _ in range(calls):
        flood.turns.note_refusal()


def test_a_turn_waits_for_a_flood_to_let_up_but_not_for_stray_refusals(flood):
    flood.due = 50
    refuse(flood, 19)
    with flood.turns:
        assert flood.now == 0
    refuse(flood, 1)
    with flood.turns:
        assert flood.due == 0
    paused = flood.now
    with flood.turns:
        assert flood.now == paused < 0.1


def test_an_endless_flood_does_not_stop_the_work(flood):
    flood.due = 10_000
    refuse(flood, 20)
    with flood.turns:
        assert flood.now == pytest.approx(0.1, abs=0.001)


def test_a_long_turn_does_not_keep_the_other_core_idle(flood):
    both = threading.Barrier(2)

    def meet():
        with flood.turns:
            both.wait(PATIENCE)

    with ThreadPoolExecutor(1) as thread, flood.turns:
        refuse(flood, 20)
        other = thread.submit(meet)
        both.wait(PATIENCE)
    other.result()
    assert flood.now > 0
