"""Tiny random checkpoints and clips of noise, for the tests of `embed`."""

import numpy as np
import soundfile
import torch
import transformers


def tiny_checkpoint(folder, family="wav2vec2", seed=0, **settings):
    """Three blocks of width 32."""
    if family == "whisper":
        sizes = {"d_model": 32, "encoder_layers": 3, "encoder_attention_heads": 2, "encoder_ffn_dim": 48}
        sizes |= {"decoder_layers": 1, "decoder_attention_heads": 2, "decoder_ffn_dim": 8}
    else:
        sizes = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 48}
        sizes |= {"conv_dim": [16] * 7, "num_conv_pos_embeddings": 16, "num_conv_pos_embedding_groups": 2}
    torch.manual_seed(seed)
    model = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(family, **sizes, **settings))
    with torch.no_grad():
        for weight in model.parameters():  # else biases are 0 and gains 1, and leaving them out would pass
            weight += 0.1 * torch.randn_like(weight)
    model.save_pretrained(folder)
    return folder


def write_clips(folder, lengths, seed=0):
    """Tones of different pitch in noise, off centre, at 16 kHz."""
    random = np.random.default_rng(seed)
    paths = [folder / f"clip-{seed}-{i}.wav" for i in range(len(lengths))]
    for path, length in zip(paths, lengths, strict=True):
        tone = np.sin(np.arange(length) * random.uniform(0.05, 2))
        soundfile.write(path, 0.02 + 0.3 * tone + random.normal(0, 0.05, length), 16000, "FLOAT")
    return paths
