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


def test_another_versions_file_is_refused(tmp_path):
    checkpoints.write(tmp_path, 7, SAVED)
    checkpoints.path_of(tmp_path, 7).rename(checkpoints.path_of(tmp_path, 8))
    with pytest.raises(checkpoints.DamagedCheckpointError):
        checkpoints.read(tmp_path, 8)
