#!/usr/bin/env python3
"""Makes tiny random checkpoints of each family, and records what `transformers` does with them.

    python3 scripts/tiny_translators.py host/models/tests/translators

Each has the files of the family's published repositories. The translator's tests expect the same
tokens. Needs torch, transformers, sentencepiece and protobuf.
"""

import io
import itertools
import json
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import sentencepiece
import torch
import transformers
from transformers.models.m2m_100.tokenization_m2m_100 import FAIRSEQ_LANGUAGE_CODES

TEXTS = [
    "The ferry stops when the river rises.",
    "Farmers plant maize as soon as the rains begin, and sell it in 2025.",
    "Save",
    "The  library opens at nine； bring a card.",
    "नदी में पानी बढ़ने पर नाव नहीं चलती।",
    "Die Fähre hält, wenn der Fluss steigt.",
    "A snowman ☃ is not in the vocabulary.",
    "Who will mend the bridge, the road, the well and the roof of the school before the winter?",
]
BART = {
    "d_model": 16,
    "encoder_layers": 2,
    "decoder_layers": 2,
    "encoder_attention_heads": 2,
    "decoder_attention_heads": 2,
    "encoder_ffn_dim": 24,
    "decoder_ffn_dim": 24,
    "scale_embedding": True,
    "max_position_embeddings": 128,
}


def pieces(path: Path, kind: str, **options: Any) -> list[str]:
    """Trains a SentencePiece model on the texts, with one rule of normalisation."""
    model = io.BytesIO()
    with tempfile.NamedTemporaryFile("w", suffix=".tsv", dir=".", prefix="rules") as rules:
        rules.write("FF1B\t3B\n")
        rules.flush()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=(text.replace("☃", "") for text in TEXTS),
            model_writer=model,
            model_type=kind,
            vocab_size=130,
            hard_vocab_limit=False,
            character_coverage=1.0,
            normalization_rule_tsv=Path(rules.name).name,
            minloglevel=2,
            **options,
        )
    path.write_bytes(model.getvalue())
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return [processor.id_to_piece(index) for index in range(len(processor))]


def write(path: Path, value: Any) -> None:
    path.write_text(json.dumps(value, ensure_ascii=False) + "\n")


def marian(out: Path) -> tuple[Any, Any]:
    """Two SentencePiece models, one vocabulary in another order, and target tags."""
    both = pieces(out / "source.spm", "unigram") + pieces(out / "target.spm", "bpe")
    words = sorted(set(both) - {"<s>", "</s>", "<unk>"})
    vocabulary = ["</s>", "<unk>", ">>hin<<", ">>deu<<", *words, "<pad>"]
    write(out / "vocab.json", {piece: index for index, piece in enumerate(vocabulary)})
    write(out / "tokenizer_config.json", {"source_lang": "eng", "target_lang": "mul"})
    pad = len(vocabulary) - 1
    config = transformers.MarianConfig(
        **BART,
        vocab_size=len(vocabulary),
        activation_function="swish",
        pad_token_id=pad,
        decoder_start_token_id=pad,
    )
    tokenizer = transformers.MarianTokenizer.from_pretrained(out)
    options = {"bad_words_ids": [[pad]], "renormalize_logits": True}
    return config, lambda text: (tokenizer(f">>deu<< {text}").input_ids, options, tokenizer)


def m2m(out: Path) -> tuple[Any, Any]:
    """Language tokens that are listed without ids."""
    words = sorted(pieces(out / "sentencepiece.bpe.model", "bpe")[3:])
    vocabulary = ["<s>", "<pad>", "</s>", "<unk>", *words]
    write(out / "vocab.json", {piece: index for index, piece in enumerate(vocabulary)})
    tags = [f"__{code}__" for code in FAIRSEQ_LANGUAGE_CODES["m2m100"]]
    write(out / "special_tokens_map.json", {"additional_special_tokens": tags})
    tokenizer = transformers.M2M100Tokenizer.from_pretrained(out, src_lang="en")
    config = transformers.M2M100Config(**BART, vocab_size=len(vocabulary) + 108)
    options = {"forced_bos_token_id": tokenizer.get_lang_id("de")}
    return config, lambda text: (tokenizer(text).input_ids, options, tokenizer)


def nllb(out: Path) -> tuple[Any, Any]:
    """A tokenizer.json, with a language that was added in fine-tuning."""
    pieces(out / "sentencepiece.bpe.model", "bpe")
    languages = ["deu_Latn", "eng_Latn", "hin_Deva"]
    tokenizer = transformers.NllbTokenizer.from_pretrained(out, extra_special_tokens=languages)
    tokenizer.add_tokens(["bzd_Latn"], special_tokens=True)
    tokenizer.save_pretrained(out)
    config = transformers.M2M100Config(**BART, vocab_size=len(tokenizer))
    options = {"forced_bos_token_id": tokenizer.convert_tokens_to_ids("bzd_Latn")}
    return config, lambda text: (tokenizer(text).input_ids, options, tokenizer)


def madlad(out: Path) -> tuple[Any, Any]:
    """Gated layers, an output layer of its own, and tags among the pieces."""
    ids = {"unk_id": 0, "bos_id": -1, "pad_id": 1, "eos_id": 2}
    vocabulary = pieces(out / "spiece.model", "unigram", user_defined_symbols="<2de>,<2hi>", **ids)
    tokenizer = sentencepiece.SentencePieceProcessor(str(out / "spiece.model"))
    config = transformers.T5Config(
        vocab_size=len(vocabulary),
        d_model=16,
        d_kv=6,
        d_ff=24,
        num_layers=2,
        num_heads=3,
        relative_attention_num_buckets=8,
        relative_attention_max_distance=20,
        feed_forward_proj="gated-gelu",
        tie_word_embeddings=False,
        decoder_start_token_id=0,
        pad_token_id=1,
        eos_token_id=2,
    )
    return config, lambda text: ([*tokenizer.encode(f"<2de> {text}"), 2], {}, None)


def random_model(config: Any, seed: int) -> Any:
    """With weights large enough that every part has a say."""
    torch.manual_seed(seed)
    model = transformers.AutoModelForSeq2SeqLM.from_config(config).eval()
    if config.model_type == "t5":
        model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.clone())
    with torch.no_grad():
        for name, tensor in model.state_dict().items():
            spread = 0.1 if name.endswith(".bias") else 0.3
            if "embed_positions" not in name:
                tensor.normal_(1.0 if "norm.weight" in name else 0.0, spread)
        # A last norm of mixed sign keeps a token from predicting itself.
        [*(own for name, own in model.named_parameters() if "norm.weight" in name)][-1].normal_()
        # The end mark is made about the likeliest token after one in ten.
        rows: list[Any] = []
        hook = model.lm_head.register_forward_hook(lambda _, given, __: rows.append(given[0]))
        tokens = torch.randint(4, config.vocab_size, (16, 20))
        logits = model(input_ids=tokens, decoder_input_ids=tokens.flip(0)).logits
        hook.remove()
        gap = (logits.max(-1).values - logits[..., config.eos_token_id]).quantile(0.1)
        mean = rows[0].mean((0, 1))
        model.lm_head.weight[config.eos_token_id] += gap * mean / mean.dot(mean)
    return model


def record(model: Any, encode: Any) -> list[dict[str, Any]]:
    """The cases that end before either side's limit of length."""
    cases = []
    for text in TEXTS:
        source, options, tokenizer = encode(text)
        for beams in (1, 4):
            stopping = {"early_stopping": True} if beams > 1 else {}
            output = model.generate(
                torch.tensor([source]),
                num_beams=beams,
                max_length=60,
                forced_eos_token_id=None,
                num_return_sequences=beams,
                **options,
                **stopping,
            ).tolist()
            end = model.config.eos_token_id
            if all(end in row[1 : len(source) * 3 // 2 + 16] for row in output):
                tokens = output[0][1 : output[0].index(end, 1)]
                case = {"text": text, "source": source, "beams": beams, "tokens": tokens}
                decoded = tokenizer and tokenizer.decode(tokens, skip_special_tokens=True)
                if decoded and tokenizer.unk_token_id not in tokens and "<unk>" not in decoded:
                    case["translation"] = " ".join(decoded.split())
                cases.append(case)
    return cases


def save(model: Any, name: str, out: Path) -> None:
    """Each in another of the formats that repositories hold."""
    model.config.save_pretrained(out)
    state = model.state_dict()
    if name == "marian":
        torch.save(state, out / "pytorch_model.bin", _use_new_zipfile_serialization=False)
    elif name == "m2m":
        torch.save(state, out / "pytorch_model.bin")
    elif name == "nllb":
        shards = {key: f"pytorch_model-{index % 2}.bin" for index, key in enumerate(state)}
        for shard in set(shards.values()):
            torch.save({key: state[key] for key in state if shards[key] == shard}, out / shard)
        write(out / "pytorch_model.bin.index.json", {"weight_map": shards})
    else:
        model.save_pretrained(out)


def main() -> None:
    for family in (marian, m2m, nllb, madlad):
        out = Path(sys.argv[1], family.__name__)
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir(parents=True)
        config, encode = family(out)
        # Most random models never end, or end at once.
        for seed in itertools.count():
            model = random_model(config, seed)
            cases = record(model, encode)
            varied = [case for case in cases if len(set(case["tokens"])) > 3]
            if len(cases) >= 12 and sum(case["beams"] > 1 for case in varied) >= 4:
                break
        save(model, family.__name__, out)
        write(out / "cases.json", cases)
        print(family.__name__, f"seed {seed}, {len(cases)} cases")


if __name__ == "__main__":
    main()
