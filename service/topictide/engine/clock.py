"""Event time: each document's slice, and how far the stream has come."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from topictide.arrays import Doubles, Longs
from topictide.engine.progress import Progress
from topictide.slicing import UNDATED, Calendar

_WITNESSES = 4  # the documents before one that vouch for its time
_TRUSTED_LEAP = 4  # slices
_FILE_LEAP = 366 * 86_400  # into the future
_CLOCK_SKEW = 60.0
_QUIET_SECONDS = 5.0


def slices_of(times: Doubles, calendar: Calendar) -> Longs:
    """The start of each moment's slice; UNDATED for NaN."""
    order = np.flatnonzero(~np.isnan(times))
    order = order[np.argsort(times[order])]
    ordered, slices, done = times[order], np.full(len(times), UNDATED, np.int64), 0
    while done < len(order):
        start, end = calendar.bounds(float(ordered[done]))
        following = max(done + 1, int(ordered.searchsorted(end)))
        slices[order[done:following]] = start
        done = following
    return slices


def follow_stream(progress: Progress, times: Doubles, calendar: Calendar, now: float) -> Longs:
    """Move the watermark over streamed documents; return the slice it was in after each.

    A time counts only if two of the four documents before it are near it or later, so a stray
    timestamp closes nothing.
    """
    earlier = progress.latest_times
    padded = np.concatenate([np.full(_WITNESSES - len(earlier), -np.inf), earlier, times])
    before = np.sort(sliding_window_view(padded[:-1], _WITNESSES), axis=1)
    vouched = np.where(np.isfinite(before[:, -2]), before[:, -2], before[:, -1])
    limit = vouched + _TRUSTED_LEAP * calendar.seconds
    present = now + _CLOCK_SKEW
    limit = np.where(vouched <= present, np.minimum(limit, present), limit)
    trusted = np.where(
        times <= limit, times, np.where(np.isfinite(before[:, -2]), vouched, -np.inf)
    )
    progress.latest_times = padded[np.isfinite(padded)][-_WITNESSES:].tolist()

    watermark = -np.inf if progress.watermark is None else progress.watermark
    if watermark > present >= max(progress.latest_times):  # a run of future times has ended
        watermark = -np.inf
    watermarks = np.maximum.accumulate(np.maximum(trusted, watermark))
    if np.isfinite(watermarks[-1]):
        progress.watermark = float(watermarks[-1])
    reached = watermarks[-1] if np.isfinite(watermarks[-1]) else min(progress.latest_times)
    front, end = calendar.bounds(float(reached))
    if progress.quiet_since or times.max() >= front:  # else only stragglers have come
        # A stream that is about up to date is at the present, even if its last document is not.
        live = 0 <= now - reached < _CLOCK_SKEW
        progress.quiet_since = now, min(now, end - 1.0) if live else float(reached)
    return slices_of(np.where(np.isfinite(watermarks), watermarks, np.nan), calendar)


def follow_file(progress: Progress, times: Doubles, calendar: Calendar, now: float) -> None:
    """Move the watermark over a file's documents, but not across a great leap into the future."""
    known = [] if progress.watermark is None else [progress.watermark]
    ordered = np.sort(np.append(times[~np.isnan(times)], known))
    if not len(ordered):
        return
    leaps = np.diff(ordered) > _FILE_LEAP + _TRUSTED_LEAP * calendar.seconds
    strays = np.flatnonzero(leaps & (ordered[1:] > max([now, *known])))
    progress.watermark = float(ordered[strays[0] if len(strays) else -1])


def close_if_quiet(progress: Progress, calendar: Calendar, now: float) -> int | None:
    """While nothing arrives, event time runs on with the clock, to the end of its slice.

    Returns the start of the next slice, once that end has passed.
    """
    if progress.quiet_since is None:
        return None
    since, reached = progress.quiet_since
    end = calendar.bounds(reached)[1]
    if reached + (now - since) < end + _QUIET_SECONDS:
        return None
    progress.watermark, progress.quiet_since = float(end), None
    return end
