"""A voice note that anyone may have sent, as text."""

import asyncio
import io
import logging
import wave
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denizen.config.speech import TranscriberSettings
from denizen.core.agent.readers import Unreadable
from denizen.core.base.errors import TryLater
from denizen.core.models import hub, metering
from denizen.core.models.library import first_line, load_litellm

log = logging.getLogger(__name__)

Samples = NDArray[np.int16]
RATE = 16_000
_FRAME = RATE // 20
_WINDOW, _SLACK = 30 * RATE, 5 * RATE  # Whisper hears thirty seconds at a time
_AUDIBLE = 30  # of 32,768
_NO_SPEECH = 0.7
# FFmpeg also reads playlists, which would have it open other files and addresses.
_ONLY_AUDIO = {
    "format_whitelist": "ogg,mov,matroska,mp3,wav,flac,aac,amr,caf",
    "protocol_whitelist": "none",
}
_whisper_thread = ThreadPoolExecutor(1, "denizen-speech")


async def transcribe(data: bytes, settings: TranscriberSettings, name: str = "") -> str:
    """Return the words. Raises `Unreadable`, for silence too, or `TryLater` in an outage.

    The format is told from the bytes; `name` is only for the log.
    """
    samples = await asyncio.to_thread(_decode, data, settings.longest_seconds)
    provider, _, source = settings.name.partition("/")
    text = ""
    try:
        if provider == hub.PROVIDER:
            run = asyncio.get_running_loop().run_in_executor
            for piece in filter(_has_a_voice, _pieces(samples)):
                text += " " + await run(_whisper_thread, _whisper, source, piece, settings.language)
        elif _has_a_voice(samples):
            text = await _ask_litellm(samples, settings)
    except Exception as error:  # the edge of a connection
        problem = f"transcriber {settings.name} failed ({first_line(error)}); check `transcriber`"
        status = getattr(error, "status_code", 0)
        if provider != hub.PROVIDER and (status in (408, 429) or status >= 500):
            raise TryLater(problem) from None
        log.warning("%s. A recording (%s) went unheard", problem, name.rpartition(".")[2][:5])
        raise Unreadable("the speech model is not working") from None
    if not any(character.isalnum() for character in text):
        raise Unreadable("no speech can be heard in it")
    return " ".join(text.split())


def _decode(data: bytes, longest: int) -> Samples:
    import av

    parts, count = [np.zeros(0, np.int16)], 0
    try:
        with av.open(io.BytesIO(data), "r", options=_ONLY_AUDIO, metadata_errors="ignore") as file:
            if not file.streams.audio:
                raise Unreadable("it has no sound")
            resampler = av.AudioResampler("s16", "mono", RATE)
            for frame in file.decode(file.streams.audio[0]):
                # Counted as it is decoded, because a header can claim any length.
                count += frame.samples * RATE // max(1, frame.sample_rate)
                if count > (longest + 1) * RATE:
                    raise Unreadable(f"it is over {longest} seconds long; send a shorter one")
                parts += [made.to_ndarray()[0] for made in resampler.resample(frame)]
            parts += [made.to_ndarray()[0] for made in resampler.resample(None)]
    except (av.FFmpegError, ValueError, OSError):
        raise Unreadable("it is damaged, or is not Ogg, M4A, WebM, MP3 or WAV audio") from None
    return np.concatenate(parts)


def _loudness(samples: Samples) -> NDArray[np.float32]:
    whole = samples[: len(samples) // _FRAME * _FRAME]
    return np.asarray(whole.reshape(-1, _FRAME).std(axis=1, dtype=np.float32))


def _has_a_voice(samples: Samples) -> bool:
    """Tell a voice from steady silence, hiss or hum, for which speech models invent words."""
    loudness = _loudness(samples)
    floor = np.percentile(loudness, 10) if len(loudness) else 0
    return bool((loudness > max(_AUDIBLE, 1.4 * floor)).sum() >= 3)


def _pieces(samples: Samples) -> Iterator[Samples]:
    """Cut audio where it is quietest, so as not to halve a word."""
    while len(samples) > _WINDOW:
        start = _WINDOW - _SLACK
        cut = start + int(_loudness(samples[start:_WINDOW]).argmin()) * _FRAME + _FRAME // 2
        yield samples[:cut]
        samples = samples[cut:]
    yield samples


@cache
def _load(source: str) -> tuple[Any, Any]:
    with hub.IMPORTING:
        from transformers import WhisperForConditionalGeneration, WhisperProcessor

    # Its notices are about its own defaults, and come with every recording.
    for talker in ("generation", "models.whisper", "tokenization_utils_tokenizers"):
        logging.getLogger(f"transformers.{talker}").setLevel(logging.ERROR)
    model = hub.load(WhisperForConditionalGeneration.from_pretrained, source, dtype="float32")
    return hub.load(WhisperProcessor.from_pretrained, source), model


def _whisper(source: str, samples: Samples, language: str | None) -> str:
    processor, model = _load(source)
    import torch

    config = model.generation_config
    features = processor(samples / 32768, sampling_rate=RATE, return_tensors="pt").input_features
    with torch.inference_mode():
        heard = model.get_encoder()(features)
        # Its first token says whether this is speech, and in which language.
        start = torch.tensor([[config.decoder_start_token_id]])
        first = model(encoder_outputs=heard, decoder_input_ids=start).logits[0, 0].softmax(0)
        if first[config.no_timestamps_token_id - 1] > _NO_SPEECH:
            return ""
        options = {}
        if languages := getattr(config, "is_multilingual", False) and config.lang_to_id:
            likeliest = max(languages, key=lambda code: first[languages[code]])
            options = {"language": language or likeliest, "task": "transcribe"}
        most = 20 + 12 * len(samples) // RATE  # it can repeat a phrase without end
        made = model.generate(encoder_outputs=heard, max_new_tokens=most, **options)
    return str(processor.batch_decode(made, skip_special_tokens=True)[0])


async def _ask_litellm(samples: Samples, settings: TranscriberSettings) -> str:
    """Send audio to a provider as WAV, the one format that they all take."""
    litellm, saved = await asyncio.to_thread(load_litellm), io.BytesIO()
    with wave.open(saved, "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes(samples.tobytes())
    response = await litellm.atranscription(
        model=settings.name,
        file=("voice.wav", saved.getvalue(), "audio/wav"),
        language=settings.language,
        api_base=settings.api_base,
        api_key=settings.api_key.get_secret_value() if settings.api_key else None,
        timeout=120,
        max_retries=0,
    )
    await metering.report_response("transcription", settings.name, settings.api_base, response)
    return str(response.text or "")
