"""The path of `make run` with no key and no server: a real chat model and real embeddings."""

import json
import subprocess

import pytest

from tests.site import DENIZEN, clean_env


@pytest.mark.timeout(1200)
def test_a_fact_told_today_is_remembered_after_a_restart(tmp_path):
    def denizen(*words, typed=""):
        done = subprocess.run(
            [DENIZEN, *words],
            input=typed,
            cwd=tmp_path,
            env=clean_env(OMP_NUM_THREADS="1"),  # more only contend with the other tests
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done

    first = denizen("start", typed="Hi! My dog is called Biscuit.\n")
    assert "a small demo model" in first.stderr
    assert "moss: " in first.stdout

    assert "Biscuit" in denizen("start", typed="What is my dog's name?\n").stdout

    (person,) = json.loads(denizen("memory", "people", "moss", "--json").stdout)
    notes = denizen("memory", "show", "moss", "human", "--person", person["key"]).stdout
    assert "dog is called Biscuit" in notes
