import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from topictide.cores import give_way_to_calls


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, threads share one priority")
def test_only_the_thread_that_gives_way_loses_priority_and_only_once():
    def nicenesses():
        give_way_to_calls()
        give_way_to_calls()
        with ThreadPoolExecutor(1) as child:
            return os.nice(0), child.submit(os.nice, 0).result()

    before = os.nice(0)
    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(nicenesses).result() == (max(before, 10),) * 2
    assert os.nice(0) == before
