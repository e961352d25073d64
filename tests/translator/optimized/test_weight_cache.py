import os
import random
from functools import partial

import pytest
import torch

from tests.tiny import tiny_t5
from vlmt import Client
from vlmt_common.compute import int8
from vlmt_common.compute.devices import cpu_flags
from vlmt_common.messages import SearchOptions
from vlmt_translator import service
from vlmt_translator.backbones import describe_backbone
from vlmt_translator.inference.translator import Translator
from vlmt_translator.models import catalog
from vlmt_translator.optimized.weight_cache import KEPT_FILES, WeightCache

pytestmark = pytest.mark.skipif("avx2" not in cpu_flags(), reason="this processor has no AVX2 instructions")


@pytest.fixture
def ref(backbone):
    return describe_backbone(backbone, "en", "de")


def translated(ref, folder, source="a model", precision="int8"):
    translator = Translator.load(ref, "cpu", precision, partial(WeightCache, folder, source))
    return translator.translate(["the dog runs here"], [None], SearchOptions())


@pytest.mark.parametrize("kernel", sorted({"avx2", int8.dense_kernel()}))
def test_a_second_load_quantises_nothing_and_translates_the_same(ref, tmp_path, monkeypatch, kernel):
    monkeypatch.setattr(int8, "dense_kernel", lambda: kernel)
    first = translated(ref, tmp_path)
    monkeypatch.delattr(int8, "quantise")
    assert translated(ref, tmp_path) == first


def test_an_adapter_is_in_the_cached_weights_once_and_float32_does_not_take_them(settings, backbone, ref, tmp_path):
    rows = [{"source": "the dog runs here", "target": "der Hund läuft hier"}] * 8
    Client.using(settings).train(
        rows, rows, "adapted", to="de", backbone=backbone, text_only=True, overrides={"max_steps": 4}
    )
    adapted = catalog.resolve(settings, "adapted", None, None)
    exact, first = translated(adapted, None, precision="float32"), translated(adapted, tmp_path)
    assert translated(adapted, tmp_path) == first != translated(ref, None)
    assert translated(adapted, tmp_path, precision="float32") == exact


def test_another_kernel_does_not_read_the_file(ref, tmp_path, monkeypatch):
    for kernel in ("avx2", "avx512_vnni"):
        monkeypatch.setattr(int8, "dense_kernel", lambda kernel=kernel: kernel)
        Translator.load(ref, "cpu", "int8", partial(WeightCache, tmp_path, "a model"))
    assert len(list(tmp_path.glob("*.pt"))) == 2


def test_new_weights_in_a_backbones_folder_are_quantised_anew(settings, tmp_path):
    from safetensors.torch import load_file, save_file

    tiny_t5(folder := tmp_path / "backbone")
    ref, file = describe_backbone(str(folder), "en", "de"), folder / "model.safetensors"
    before = service.loaded_translator(settings, ref, "int8").translate(["a dog"], [None], SearchOptions())
    changed = {name: each * (3 if "DenseReluDense" in name else 1) for name, each in load_file(file).items()}
    file.unlink()
    save_file(changed, file)
    assert service.loaded_translator(settings, ref, "int8").translate(["a dog"], [None], SearchOptions()) != before
    assert len(list((settings.cache / "int8").glob("*.pt"))) == 2


@pytest.mark.parametrize("kept", [0, 10, 5000, -100])
def test_a_file_that_was_cut_short_is_written_again(ref, tmp_path, kept):
    first = translated(ref, tmp_path)
    (file,) = tmp_path.glob("*.pt")
    file.write_bytes(file.read_bytes()[:kept])
    assert translated(ref, tmp_path) == first
    assert WeightCache(tmp_path, "a model").is_filled


def test_a_changed_byte_is_noticed_or_changes_no_weight(ref, tmp_path, caplog):
    def weights(cache):
        return {(name, key): each.tobytes() for name, arrays in cache._layers.items() for key, each in arrays.items()}

    translated(ref, tmp_path)
    assert "Preparing" in caplog.text
    (file,) = tmp_path.glob("*.pt")
    whole, right = file.read_bytes(), weights(WeightCache(tmp_path, "a model"))
    for place in random.Random(0).sample(range(len(whole)), 60):
        file.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        assert weights(WeightCache(tmp_path, "a model")) in ({}, right)
    assert right and "are damaged" in caplog.text


def test_a_file_that_holds_more_than_tensors_is_not_run(ref, tmp_path):
    class Command:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    first = translated(ref, tmp_path)
    torch.save(Command(), *tmp_path.glob("*.pt"))
    assert translated(ref, tmp_path) == first and not (tmp_path / "ran").exists()


def test_with_nowhere_to_write_it_translates_and_warns(ref, tmp_path, caplog):
    (tmp_path / "file").touch()
    assert translated(ref, tmp_path / "file" / "cache") == translated(ref, None)
    assert "could not be cached" in caplog.text


def test_only_the_most_recently_used_files_stay(ref, tmp_path):
    translated(ref, tmp_path, "used again")
    os.utime(*tmp_path.glob("*.pt"), (0, 0))
    for number in range(KEPT_FILES):
        (old := tmp_path / f"{number}.pt").touch()
        os.utime(old, (1 + number, 1 + number))
    translated(ref, tmp_path, "used again")
    translated(ref, tmp_path, "new")
    assert len(list(tmp_path.glob("*.pt"))) == KEPT_FILES and not (tmp_path / "1.pt").exists()
    assert WeightCache(tmp_path, "used again").is_filled
