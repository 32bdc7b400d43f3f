"""Downloads the test model and packs it for llama.cpp: `model.py OUTPUT.gguf`.

Its makers publish safetensors, and conda-forge's llama.cpp leaves out the official converter (which needs PyTorch).
This one knows only what the pinned revision needs: a Llama with bfloat16 weights and a byte-level BPE vocabulary.
"""

import json
import sys
import tempfile
from pathlib import Path

from gguf import MODEL_ARCH, BpeVocab, GGMLQuantizationType, GGUFWriter, Keys, SpecialVocab, TensorNameMap, TokenType
from gguf.quants import dequantize, quantize
from gguf.utility import SafetensorsLocal
from huggingface_hub import hf_hub_download

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
REVISION = "12fd25f77366fa6b3b4b768ec3050bf629380bac"
FILES = ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json")

# From the names in config.json to those in GGUF.
SIZES = {
    "num_hidden_layers": Keys.LLM.BLOCK_COUNT,
    "hidden_size": Keys.LLM.EMBEDDING_LENGTH,
    "intermediate_size": Keys.LLM.FEED_FORWARD_LENGTH,
    "max_position_embeddings": Keys.LLM.CONTEXT_LENGTH,
    "num_attention_heads": Keys.Attention.HEAD_COUNT,
    "num_key_value_heads": Keys.Attention.HEAD_COUNT_KV,
}
CONSTANTS = {"rms_norm_eps": Keys.Attention.LAYERNORM_RMS_EPS, "rope_theta": Keys.Rope.FREQ_BASE}


def rotary_order(rows: int, head_size: int) -> list[int]:
    """Transformers rotates a head's row i with row i + head_size/2, and llama.cpp rotates row 2i with row 2i + 1."""
    half = head_size // 2
    return [head + i + side for head in range(0, rows, head_size) for i in range(half) for side in (0, half)]


def pack_vocabulary(source: Path, output: GGUFWriter) -> None:
    markers = {entry["content"] for entry in json.loads((source / "tokenizer.json").read_bytes())["added_tokens"]}
    tokens = [text for text, _score, _kind in BpeVocab(source).all_tokens()]
    output.add_tokenizer_model(BpeVocab.tokenizer_model)
    output.add_tokenizer_pre("smollm")
    output.add_token_list(tokens)
    output.add_token_types([TokenType.CONTROL if text in markers else TokenType.NORMAL for text in tokens])
    SpecialVocab(source, load_merges=True).add_to_gguf(output, quiet=True)


def pack_network(source: Path, output: GGUFWriter) -> None:
    config = json.loads((source / "config.json").read_bytes())
    for theirs, ours in SIZES.items():
        output.add_uint32(ours.format(arch=output.arch), config[theirs])
    for theirs, ours in CONSTANTS.items():
        output.add_float32(ours.format(arch=output.arch), config[theirs])

    head_size = config["hidden_size"] // config["num_attention_heads"]
    renamed = TensorNameMap(MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for stored_name, stored in SafetensorsLocal(source / "model.safetensors").tensors.items():
        layer = renamed[stored_name.removesuffix(".weight")]
        values = dequantize(stored.mmap_bytes(), GGMLQuantizationType[stored.dtype]).reshape(stored.shape)
        if layer.endswith((".attn_q", ".attn_k")):
            values = values[rotary_order(len(values), head_size)]
        # Eight-bit matrices are quicker on a CPU; llama.cpp takes the norms' vectors only as 32-bit floats.
        kind = GGMLQuantizationType.Q8_0 if values.ndim == 2 else GGMLQuantizationType.F32
        output.add_tensor(f"{layer}.weight", quantize(values, kind), raw_dtype=kind)


def main() -> None:
    output = GGUFWriter(sys.argv[1], "llama")
    with tempfile.TemporaryDirectory() as scratch:
        for name in FILES:
            hf_hub_download(REPOSITORY, name, revision=REVISION, local_dir=scratch)
        pack_vocabulary(Path(scratch), output)
        pack_network(Path(scratch), output)
        output.write_header_to_file()
        output.write_kv_data_to_file()
        output.write_tensors_to_file()
    output.close()


if __name__ == "__main__":
    main()
