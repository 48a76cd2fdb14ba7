"""Write SmolLM2-135M-Instruct as a GGUF file for llama-server: tiny_model.py OUT.gguf"""

import json
import sys
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401  (teaches numpy bfloat16)
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

REPO = "HuggingFaceTB/SmolLM2-135M-Instruct"


def download_json(name: str) -> dict:
    return json.loads(Path(hf_hub_download(REPO, name)).read_text(encoding="utf-8"))


def add_shape(out: gguf.GGUFWriter, config: dict) -> None:
    out.add_block_count(config["num_hidden_layers"])
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(config["num_attention_heads"])
    out.add_head_count_kv(config["num_key_value_heads"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    out.add_rope_freq_base(config["rope_theta"])


def add_tokenizer(out: gguf.GGUFWriter, config: dict) -> None:
    tokenizer = download_json("tokenizer.json")
    vocab = tokenizer["model"]["vocab"]
    tokens = sorted(vocab, key=vocab.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list(tokens)
    out.add_token_types(
        [gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens]
    )
    out.add_token_merges(
        [m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]]
    )
    out.add_bos_token_id(config["bos_token_id"])
    out.add_eos_token_id(config["eos_token_id"])
    out.add_add_bos_token(value=False)
    out.add_chat_template(download_json("tokenizer_config.json")["chat_template"])


def add_weights(out: gguf.GGUFWriter, config: dict) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    weights = load_file(hf_hub_download(REPO, "model.safetensors"))
    for name, stored in weights.items():
        weight = stored
        if ".q_proj." in name or ".k_proj." in name:
            # The checkpoint stores each head's rotary halves apart; GGUF wants them interleaved.
            halves = stored.reshape(-1, 2, head_size // 2, stored.shape[1])
            weight = halves.transpose(0, 2, 1, 3).reshape(stored.shape)
        dtype = np.float32 if weight.ndim == 1 else np.float16
        out.add_tensor(names.get_name(name, try_suffixes=(".weight",)), weight.astype(dtype))


def main(path: str) -> None:
    config = download_json("config.json")
    out = gguf.GGUFWriter(path, "llama")
    add_shape(out, config)
    add_tokenizer(out, config)
    add_weights(out, config)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
