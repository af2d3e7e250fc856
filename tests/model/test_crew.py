"""The crew's choice of threads, on a clock that the jobs move."""

import pytest

from topictide.model import crew


def threads_chosen(monkeypatch, seconds_by_threads, runs):
    now, chosen = [0.0], []
    monkeypatch.setattr(crew, "time", type("Clock", (), {"perf_counter": lambda: now[0]}))

    def job(_, thread, threads):
        if thread == 0:
            now[0] += seconds_by_threads(len(chosen))[threads]
            chosen.append(threads)

    team = crew.Crew(2)
    for _ in range(runs):
        team.run(job, 1e9)
    team.close()
    return chosen


@pytest.mark.parametrize(("seconds", "faster"), [({1: 2, 2: 1}, 2), ({1: 1, 2: 2}, 1)])
def test_it_mostly_takes_the_faster_way(monkeypatch, seconds, faster):
    assert threads_chosen(monkeypatch, lambda _: seconds, 200)[50:].count(faster) > 120


def test_a_slow_start_does_not_idle_the_others(monkeypatch):
    chosen = threads_chosen(monkeypatch, lambda run: {1: 2, 2: 9 if run < 3 else 1}, 20)
    assert set(chosen) == {2}


def test_the_others_come_back_once_their_cores_are_free(monkeypatch):
    chosen = threads_chosen(monkeypatch, lambda run: {1: 2, 2: 9 if run < 60 else 1}, 80)
    assert chosen[50:60].count(1) >= 8
    assert set(chosen[68:]) == {2}
