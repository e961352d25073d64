import pytest

from vlmt_common.compute import devices
from vlmt_common.compute.out_of_memory import bisect_on_error
from vlmt_common.errors import VlmtError


@pytest.mark.parametrize(
    ("asked", "device", "flags", "chosen"),
    [
        ("auto", "cpu", {"sse2"}, "float32"),
        ("auto", "cpu", {"avx2"}, "int8"),
        ("auto", "cpu", {"avx512_bf16"}, "bfloat16"),
        ("auto", "cpu", {"avx512_bf16", "avx512_vnni"}, "int8"),
        ("float32", "cpu", {"avx512_vnni"}, "float32"),
        ("bfloat16", "cpu", {"avx2"}, "bfloat16"),
        ("int8", "cpu", {"sse2"}, "float32"),
        ("int8", "cuda", {"avx512_vnni"}, "bfloat16"),
    ],
)
def test_precision_follows_what_the_processor_has(monkeypatch, caplog, asked, device, flags, chosen):
    monkeypatch.setattr(devices, "cpu_flags", lambda: flags)
    assert devices.choose_precision(asked, device, ("int8", "bfloat16")) == chosen
    assert (f"so it uses {chosen}" in caplog.text) == (asked not in ("auto", chosen))


@pytest.mark.parametrize(
    ("variable", "limit", "left"),
    [
        ("ONEDNN_MAX_CPU_ISA", "AVX2", ""),
        ("DNNL_MAX_CPU_ISA", "avx512_core", ""),
        ("ONEDNN_MAX_CPU_ISA", "AVX512_CORE_VNNI", "avx512_vnni"),
        ("ONEDNN_MAX_CPU_ISA", "DEFAULT", "avx512_vnni avx512_bf16 amx_int8"),
    ],
)
def test_instructions_that_onednn_may_not_use_count_as_absent(monkeypatch, variable, limit, left):
    monkeypatch.delenv("ONEDNN_MAX_CPU_ISA", raising=False)
    monkeypatch.setenv(variable, limit)
    flags = frozenset({"avx2", "avx512_vnni", "avx512_bf16", "amx_int8"})
    assert devices.within_max_isa(flags) == {"avx2", *left.split()}


def test_a_gpu_is_used_when_present_and_refused_when_not():
    assert [devices.choose_device("auto", gpus) for gpus in (0, 1)] == ["cpu", "cuda"]
    with pytest.raises(VlmtError, match="sees 1 GPUs"):
        devices.choose_device("cuda:1", 1)


def test_a_batch_is_halved_until_it_fits_and_only_a_hopeless_item_fails():
    def run(items):
        if sum(items) > 10:
            raise RuntimeError("CUDA out of memory")
        return [2 * item for item in items]

    assert bisect_on_error(run, [4, 5, 11, 6, 3]) == [8, 10, "There is not enough memory for it.", 12, 6]
