"""Exceptions and summaries hold no password."""

import json
import traceback
from pathlib import Path

import pytest

import framejet

URLS = [" rtsp://me:s3cret@127.0.0.1:1/a", "me:12/s3cret@127.0.0.1:1/a", "127.0.0.1:1/a?pw=s3cret"]


@pytest.mark.parametrize("url", URLS)
def test_a_mistyped_url_is_masked_wherever_it_is_given(url: str, model: Path, clip: Path) -> None:
    pipeline = framejet.run(url, clip, model=model)
    for attempt in (
        pipeline.finish,
        lambda: framejet.run(clip, model=url).finish(),
        lambda: framejet.run(clip, model=model, out=url).finish(),
        lambda: framejet.Pipeline({"sources": [{"uri": clip, "live": url}]}),
    ):
        with pytest.raises(framejet.Error) as raised:
            attempt()
        assert "s3cret" not in "".join(traceback.format_exception(raised.value))
    assert "s3cret" not in json.dumps([pipeline.summary, pipeline.status()])
