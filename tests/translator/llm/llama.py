"""A real llama-server on loopback, with a model of 135 million weights that this converts for it."""

import json
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import gguf
import httpx

from vlmt_translator.backbones import hub

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def convert(file):
    found = hub.find(MODEL)
    config, heads = found.config, {"q_proj": "num_attention_heads", "k_proj": "num_key_value_heads"}
    writer = gguf.GGUFWriter(file, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])

    tokeniser = json.loads(found.file("tokenizer.json").read_bytes())
    vocabulary, special = tokeniser["model"]["vocab"], {each["content"] for each in tokeniser["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if each in special else gguf.TokenType.NORMAL for each in tokens])
    writer.add_token_merges(
        [each if isinstance(each, str) else " ".join(each) for each in tokeniser["model"]["merges"]]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(json.loads(found.file("tokenizer_config.json").read_bytes())["chat_template"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weight in found.weights().items():
        if count := config.get(heads.get(name.split(".")[-2])):  # llama.cpp rotates neighbours, and not halves
            weight = weight.reshape(count, 2, -1, weight.shape[1]).transpose(1, 2).reshape(weight.shape)
        kind = gguf.GGMLQuantizationType["Q8_0" if weight.ndim > 1 else "F32"]
        writer.add_tensor(
            names.get_name(name, (".weight",)), gguf.quantize(weight.float().numpy(), kind), raw_dtype=kind
        )
    writer.write_header_to_file(), writer.write_kv_data_to_file(), writer.write_tensors_to_file(), writer.close()


@contextmanager
def llama_server(folder, key):
    convert(file := folder / "small.gguf")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [
        "llama-server",
        "-m",
        file,
        "--host",
        "127.0.0.1",
        "--port",
        port,
        "-c",
        4096,
        "-np",
        2,
        "-t",
        1,
        "--api-key",
        key,
    ]
    with (
        (folder / "log").open("wb") as log,
        subprocess.Popen(list(map(str, command)), stdout=log, stderr=log) as process,
    ):
        try:
            deadline = time.monotonic() + 120
            while process.poll() is None and time.monotonic() < deadline:
                with suppress(httpx.HTTPError):
                    httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).raise_for_status()
                    break
                time.sleep(0.1)
            else:
                raise RuntimeError((folder / "log").read_text())
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()
