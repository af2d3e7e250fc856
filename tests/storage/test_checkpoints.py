import numpy as np
import pytest

from topictide.storage import checkpoints

SAVED = {"model": {"counts": np.arange(12, dtype=np.float32), "seed": "text"}, "size": 3}


def test_no_damage_is_read_as_another_model(tmp_path):
    checkpoints.write(tmp_path, 7, SAVED)
    path, sound = checkpoints.path_of(tmp_path, 7), repr(checkpoints.read(tmp_path, 7))
    content, refused = path.read_bytes(), 0
    flipped = (
        content[:at] + bytes([content[at] ^ 4]) + content[at + 1 :] for at in range(len(content))
    )
    for damaged in (*flipped, *(content[:size] for size in range(0, len(content), 37))):
        path.write_bytes(damaged)
        try:
            assert repr(checkpoints.read(tmp_path, 7)) == sound  # a ZIP has bytes that mean nothing
        except checkpoints.DamagedCheckpointError:
            refused += 1
    assert refused > len(content) / 2


@pytest.mark.parametrize(("filled", "most_bytes"), [(0, 0.03), (0.1, 0.2), (1, 1.01)])
def test_counts_come_back_exactly_and_zeros_take_no_room(tmp_path, filled, most_bytes):
    random = np.random.default_rng(0)
    counts = random.random((1000, 304), np.float32) * (random.random((1000, 304)) < filled)
    assert checkpoints.write(tmp_path, 1, {"own": {"counts": counts}}) < most_bytes * counts.nbytes
    read, rows = checkpoints.read(tmp_path, 1)["own"]["counts"], np.array([999, 0, 7, 7])
    assert np.array_equal(read, counts)
    assert np.array_equal(read[rows], counts[rows])


def test_another_versions_file_is_refused(tmp_path):
    checkpoints.write(tmp_path, 7, SAVED)
    checkpoints.path_of(tmp_path, 7).rename(checkpoints.path_of(tmp_path, 8))
    with pytest.raises(checkpoints.DamagedCheckpointError):
        checkpoints.read(tmp_path, 8)
