"""A tiny model with random weights, through the real conversion."""

import asyncio
import json
import logging
import shutil
import string

import numpy as np
import pytest

from denizen.config.models import EmbedderSettings
from denizen.core.search import converted, converting
from denizen.core.search.embedder import Embedder, encode

pytestmark = pytest.mark.filterwarnings("ignore")  # the exporter has many, as in the child
TEXTS = ["a dog", "The cat sat on the mat. " * 9, "京都 🙂"]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    from sentence_transformers import SentenceTransformer
    from transformers import BertConfig, BertModel, BertTokenizer, set_seed

    folder, letters = tmp_path_factory.mktemp("tiny"), string.ascii_lowercase
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{c}" for c in letters)]
    set_seed(0)
    shape = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    BertModel(BertConfig(vocab_size=len(words), num_hidden_layers=1, **shape)).save_pretrained(
        folder
    )
    BertTokenizer(vocab={word: at for at, word in enumerate(words)}).save_pretrained(folder)
    model = SentenceTransformer(str(folder), prompts={"p": "find "}, default_prompt_name="p")
    model.max_seq_length = 64
    model.save(str(folder / "model"), create_model_card=False)
    return folder / "model"


@pytest.fixture
def source(original, tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "denizen")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return shutil.copytree(original, tmp_path / "model")


def embedder(source):
    return Embedder(EmbedderSettings(name=source.name), source.parent)


def convert_here(source):
    """Spares a child its import of torch."""
    (folder := converted.folder_of(str(source))).mkdir(parents=True, exist_ok=True)
    return converting.main(str(source), folder), folder


def is_right(vectors, source):
    wanted = encode(str(source), TEXTS)
    return ((vectors * wanted).sum(axis=1) / np.linalg.norm(wanted, axis=1)).min() > 0.999


async def test_two_at_once_convert_over_what_a_killed_conversion_left(source, caplog):
    left = converted.folder_of(str(source)) / "exact"
    left.mkdir(parents=True)
    (left / converted.GRAPH).write_text("half")
    both = await asyncio.gather(*(embedder(source).passages(TEXTS) for _ in range(2)))
    assert all(is_right(vectors, source) for vectors in both)
    assert "on torch" not in caplog.text and not left.exists()

    caplog.clear()
    assert (await embedder(source).query("half a pair: \ud83d")).shape == (32,)
    assert "Preparing" not in caplog.text


def test_a_damaged_file_or_a_changed_model_is_converted_again(source):
    _, folder = convert_here(source)
    for path in [*folder.iterdir(), source / "config.json"]:
        assert converted.Receipt.read(folder, str(source))
        content = bytearray(path.read_bytes())
        if path.parent == folder:
            content[0] ^= 1
        path.write_bytes(content + b" " * (path.parent == source))
        assert not converted.Receipt.read(folder, str(source))
        assert convert_here(source)[0] == 0


async def test_a_model_whose_graph_would_differ_stays_on_torch(source, caplog):
    pooling = source / "1_Pooling/config.json"
    pooling.write_text(json.dumps(json.loads(pooling.read_text()) | {"include_prompt": False}))
    convert_here(source)
    assert is_right(await embedder(source).passages(TEXTS), source)
    assert "came out differently" in caplog.text and "Preparing" not in caplog.text


async def test_with_no_cache_to_write_to_it_runs_on_torch(source, tmp_path, caplog):
    (tmp_path / "cache").write_text("not a folder")
    assert is_right(await embedder(source).passages(TEXTS), source)
    assert "set XDG_CACHE_HOME" in caplog.text


def test_a_model_that_does_not_load_is_reported_and_tried_again(source, capsys):
    (source / "model.safetensors").write_text("damaged")
    status, folder = convert_here(source)
    assert status == converted.NOT_LOADED and capsys.readouterr().out.count("\n") == 1
    assert not converted.Receipt.read(folder, str(source))
