import io
import wave

import numpy as np
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from denizen.config.speech import TranscriberSettings
from denizen.core.agent.readers import Unreadable
from denizen.core.agent.readers.speech import RATE, transcribe
from denizen.core.base.errors import TryLater
from tests.media import png, voice_note

TINY = TranscriberSettings(name="local/openai/whisper-tiny")
WORDS = "Please remind me to call my sister tomorrow morning."
NOISE = np.random.default_rng(1).normal(0, 2000, 3 * RATE)


def wav(samples):
    with wave.open(saved := io.BytesIO(), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes(np.asarray(samples).astype("<i2").tobytes())
    return saved.getvalue()


class Provider:
    def __init__(self):
        self.status, self.seconds = 200, []

    async def answer(self, request):
        with wave.open((await request.post())["file"].file, "rb") as file:
            self.seconds.append(file.getnframes() / file.getframerate())
        body = {"text": " Hello. "} if self.status == 200 else {"error": {"message": "no"}}
        return web.json_response(body, status=self.status)


@pytest.fixture
async def provider():
    made, app = Provider(), web.Application()
    app.router.add_post("/audio/transcriptions", made.answer)
    async with TestServer(app, host="127.0.0.1") as server:
        url = f"http://127.0.0.1:{server.port}"
        made.settings = TranscriberSettings(name="openai/whisper-1", api_base=url, api_key="k")
        yield made


async def test_whisper_hears_both_ends_of_a_recording_longer_than_its_window():
    pause = "<break time='9s'/>" * 3
    text = (await transcribe(voice_note(f"{WORDS}{pause} Thank you very much."), TINY)).lower()
    assert "sister" in text
    assert "very much" in text


async def test_whisper_invents_nothing_for_bursts_of_noise():
    with pytest.raises(Unreadable, match="no speech"):
        await transcribe(wav([*np.zeros(RATE), *NOISE[:4000] / 10, *np.zeros(RATE)]), TINY)


async def test_every_format_reaches_a_provider_whole(provider):
    for container in ("wav", "ogg", "webm", "mp4", "mp3"):
        assert await transcribe(voice_note(WORDS, container), provider.settings) == "Hello."
    assert provider.seconds[0] > 2
    assert provider.seconds == pytest.approx([provider.seconds[0]] * 5, abs=0.1)


@pytest.mark.parametrize(
    ("data", "why"),
    [
        (wav(np.zeros(RATE)), "no speech"),
        (wav(NOISE), "no speech"),
        (wav(np.zeros(7 * RATE)), "over 5 seconds"),
        (png(), "not Ogg"),
        (b"", "not Ogg"),
        (b"ffconcat version 1.0\nfile other.wav\n", "not Ogg"),
    ],
    ids=["silence", "hiss", "long", "image", "empty", "playlist"],
)
async def test_no_model_is_asked_about(data, why, provider, tmp_path, monkeypatch):
    (tmp_path / "other.wav").write_bytes(voice_note(WORDS, "wav"))
    monkeypatch.chdir(tmp_path)
    with pytest.raises(Unreadable, match=why):
        await transcribe(data, provider.settings.model_copy(update={"longest_seconds": 5}))
    assert provider.seconds == []


@pytest.mark.parametrize(("status", "error"), [(503, TryLater), (429, TryLater), (401, Unreadable)])
async def test_only_an_outage_is_worth_waiting_for(provider, status, error):
    provider.status = status
    with pytest.raises(error):
        await transcribe(voice_note(WORDS), provider.settings)
    assert len(provider.seconds) == 1
