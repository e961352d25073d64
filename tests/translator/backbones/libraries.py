"""Small random models, each built and saved by its own library, which then serves as the oracle."""

import argparse
import io
import json
from collections import Counter
from contextlib import redirect_stderr
from types import SimpleNamespace

import torch

from tests.tiny import ANIMALS, WORDS, tiny_t5

TEXT = [
    " ".join((*WORDS, *ANIMALS, *ANIMALS.values())),
    'A man\'s T-shirt is "red", the dog runs here. Ein T-Shirt ist rot, der Hund läuft hier!',
]


def shaken(model):
    """Fresh models have zero biases and unit norms, which would hide a misplaced one."""
    torch.manual_seed(0)
    for name, each in [*model.named_parameters(), *model.named_buffers()]:
        if name.endswith("bias") or "norm" in name:
            each.data += 0.1 * torch.randn_like(each)
        elif each.ndim == 2 and "embed_positions" not in name:
            each.data.normal_(std=each.shape[1] ** -0.5)
    return model.eval()


def briefly_taught(model, logits, start, end):
    """A random model repeats one token for ever. One that has begun to learn copying ends, and has choices."""
    optimiser = torch.optim.Adam(model.parameters(), lr=3e-3)
    for step in range(80):
        tokens = torch.randint(4, 50, (16, 2 + step % 7))
        whole = torch.nn.functional.pad(tokens, (0, 1), value=end)
        scores = logits(whole, torch.nn.functional.pad(tokens, (1, 0), value=start))
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(scores.flatten(0, 1), whole.flatten()).backward()
        optimiser.step()
    return model


def _save(model, folder):
    def logits(source, inputs):
        return model(input_ids=source, decoder_input_ids=inputs, use_cache=False).logits

    briefly_taught(shaken(model), logits, model.config.decoder_start_token_id, model.config.eos_token_id)
    model.save_pretrained(folder)


class Transformers:
    def __init__(self, folder, prefix=""):
        import transformers

        self.folder, self.prefix = folder, prefix
        self.model = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder).eval()
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)

    def source_tokens(self, text):
        return self.tokenizer(self.prefix + text).input_ids

    @torch.no_grad()
    def logits(self, source, target):
        inputs = torch.tensor([[self.model.config.decoder_start_token_id, *target[:-1]]])
        return self.model(input_ids=torch.tensor([source]), decoder_input_ids=inputs, use_cache=False).logits[0]

    def generate(self, source, beam, limit, banned):
        """The best translation's tokens, with the end token if it has one within the limit."""
        found = self.model.generate(
            torch.tensor([source]),
            attention_mask=torch.ones(1, len(source), dtype=torch.long),
            num_beams=beam,
            max_new_tokens=limit,
            min_new_tokens=1,
            suppress_tokens=list(banned),
            forced_eos_token_id=None,
        )
        return found[0, 1:].tolist()


def t5(folder, **settings):
    import transformers

    model = transformers.T5ForConditionalGeneration.from_pretrained(tiny_t5(folder, **settings))
    if settings.get("tie_word_embeddings") is False:  # transformers ties a new T5's output whatever it is told
        model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.detach().clone())
    _save(model, folder)
    return Transformers(folder, "translate English to German: ")


def learn_codes(lines, merges):
    """subword-nmt's codes for tokenised lines, with their header."""
    from subword_nmt.learn_bpe import learn_bpe

    codes = io.StringIO()
    with redirect_stderr(io.StringIO()):
        learn_bpe(io.StringIO("\n".join(lines)), codes, merges, min_frequency=1)
    return codes.getvalue()


def moses(text, language="en"):
    from sacremoses import MosesTokenizer

    return MosesTokenizer(language).tokenize(text, aggressive_dash_splits=True, return_str=True)


def toy_pieces():
    """BPE codes for the toy text, and the pieces that they cut it into."""
    from subword_nmt.apply_bpe import BPE

    lines = [moses(line) for line in TEXT]
    codes = learn_codes(lines, 100)
    return codes, list(Counter(BPE(io.StringIO(codes)).segment(" ".join(lines)).split()))


_BART_SHAPE = {
    "d_model": 32,
    "encoder_layers": 2,
    "decoder_layers": 2,
    "encoder_attention_heads": 4,
    "decoder_attention_heads": 2,
    "encoder_ffn_dim": 80,
    "decoder_ffn_dim": 64,
    "max_position_embeddings": 128,
    "scale_embedding": True,
    "forced_eos_token_id": None,
}


def fsmt(folder, tied=True):
    import transformers

    codes, pieces = toy_pieces()
    marked = [piece[:-2] if piece.endswith("@@") else f"{piece}</w>" for piece in pieces]
    sides = {"src": marked, "tgt": marked if tied else [*reversed(marked), "extra</w>"]}
    for side, each in sides.items():
        ids = {piece: index for index, piece in enumerate(["<s>", "<pad>", "</s>", "<unk>", *each])}
        (folder / f"vocab-{side}.json").write_text(json.dumps(ids))
    (folder / "merges.txt").write_text(codes.partition("\n")[2], encoding="utf-8")
    files = (str(folder / name) for name in ("vocab-src.json", "vocab-tgt.json", "merges.txt"))
    transformers.FSMTTokenizer(["en", "de"], *files).save_pretrained(folder)
    sizes = {f"{side}_vocab_size": len(each) + 4 for side, each in sides.items()}
    config = transformers.FSMTConfig(langs=["en", "de"], tie_word_embeddings=tied, **sizes, **_BART_SHAPE)
    _save(transformers.FSMTForConditionalGeneration(config), folder)
    return Transformers(folder)


def marian(folder, source="en", target="de", language_tokens=(), separate=False):
    import sentencepiece
    import transformers

    cut = {}
    for side, size in (("source", 90), ("target", 80)):
        with (folder / f"{side}.spm").open("wb") as file:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=iter(TEXT * 3), model_writer=file, vocab_size=size, model_type="bpe", minloglevel=2
            )
        cutter = sentencepiece.SentencePieceProcessor(str(folder / f"{side}.spm"))
        cut[side] = [cutter.id_to_piece(index) for index in range(3, size)]
    joint = sorted({*cut["source"], *cut["target"], *(f">>{code}<<" for code in language_tokens)})
    sizes = []
    for name, pieces in (("vocab.json", joint), ("target_vocab.json", cut["target"]))[: 1 + separate]:
        ordered = ["</s>", "<unk>", "<pad>", *pieces] if separate else ["</s>", "<unk>", *pieces, "<pad>"]
        (folder / name).write_text(json.dumps({piece: index for index, piece in enumerate(ordered)}))
        sizes.append(len(ordered))
    files = [str(folder / name) for name in ("source.spm", "target.spm", "vocab.json", "target_vocab.json")]
    transformers.MarianTokenizer(
        *files[: 3 + separate], source_lang=source, target_lang=target, separate_vocabs=separate
    ).save_pretrained(folder)
    padding = ordered.index("<pad>")
    config = transformers.MarianConfig(
        vocab_size=sizes[0],
        decoder_vocab_size=sizes[-1],
        share_encoder_decoder_embeddings=not separate,
        pad_token_id=padding,
        decoder_start_token_id=padding,
        activation_function="swish",
        **_BART_SHAPE,
    )
    _save(transformers.MarianMTModel(config), folder)
    return Transformers(folder, ">>deu<<" if "deu" in language_tokens else "")


def fairseq_args(**settings):
    """Some of what fairseq-train records."""
    shape = {"embed_dim": 32, "ffn_embed_dim": 64, "layers": 2, "attention_heads": 4}
    stacks = {f"{stack}_{name}": value for stack in ("encoder", "decoder") for name, value in shape.items()}
    told = {"arch": "transformer", "task": "translation", "source_lang": "en", "target_lang": "de"}
    return argparse.Namespace(**stacks | told | {"share_all_embeddings": True} | settings)


def write_fairseq_text_files(folder, languages=("en", "de")):
    codes, pieces = toy_pieces()
    (folder / "bpecodes").write_text(codes, encoding="utf-8")
    for language in languages:
        lines = (f"{piece} 1\n" for piece in (*pieces, "madeupword0000"))
        (folder / f"dict.{language}.txt").write_text("".join(lines), encoding="utf-8")


class Fairseq:
    def __init__(self, folder, **settings):
        from fairseq.data import Dictionary
        from fairseq.models import ARCH_CONFIG_REGISTRY
        from fairseq.models.transformer import TransformerModel

        write_fairseq_text_files(folder)
        self.folder, self.args = folder, fairseq_args(**settings)
        self.dictionary = Dictionary.load(str(folder / "dict.en.txt"))
        ARCH_CONFIG_REGISTRY[self.args.arch](self.args)
        task = SimpleNamespace(source_dictionary=self.dictionary, target_dictionary=self.dictionary)
        torch.manual_seed(0)
        self.model = shaken(TransformerModel.build_model(self.args, task))
        end = self.dictionary.eos()
        briefly_taught(self.model, lambda source, inputs: self.model(source, None, inputs)[0], end, end)
        groups = {"model": self.args, "task": {"_name": "translation", "source_lang": "en", "target_lang": "de"}}
        torch.save({"args": None, "cfg": groups, "model": self.model.state_dict()}, folder / "model.pt")

    def source_tokens(self, text):
        from fairseq.data.encoders import moses_tokenizer, subword_nmt_bpe

        words = moses_tokenizer.MosesTokenizer(moses_tokenizer.MosesTokenizerConfig()).encode(text)
        codes = subword_nmt_bpe.SubwordNMTBPEConfig(bpe_codes=str(self.folder / "bpecodes"))
        pieces = subword_nmt_bpe.SubwordNMTBPE(codes).encode(words)
        return self.dictionary.encode_line(pieces, add_if_not_exist=False).tolist()

    @torch.no_grad()
    def logits(self, source, target):
        inputs = torch.tensor([[self.dictionary.eos(), *target[:-1]]])
        return self.model(torch.tensor([source]), torch.tensor([len(source)]), inputs)[0][0]

    def generate(self, source, beam, limit, banned):
        from fairseq.sequence_generator import SequenceGenerator

        search = SequenceGenerator(
            [self.model],
            self.dictionary,
            beam_size=beam,
            max_len_b=limit,
            tokens_to_suppress=[self.dictionary[token] for token in banned if token != self.dictionary.unk()],
            unk_penalty=float("inf"),
        )
        sample = {"net_input": {"src_tokens": torch.tensor([source]), "src_lengths": torch.tensor([len(source)])}}
        return search.generate([self.model], sample)[0][0]["tokens"].tolist()[:limit]


def old_layout(weights):
    """Weights under the names that fairseq used when it published the WMT models."""
    old = {}
    for name, value in weights.items():
        if ".q_proj." in name:
            thirds = [weights[name.replace("q_proj", part)] for part in ("q_proj", "k_proj", "v_proj")]
            old[name.replace("q_proj.", "in_proj_")] = torch.cat(thirds)
        elif not any(part in name for part in (".k_proj.", ".v_proj.", "output_projection")):
            norms = ["self_attn", "final"] if name.startswith("encoder") else ["self_attn", "encoder_attn", "final"]
            for index, norm in enumerate(norms):
                name = name.replace(f"{norm}_layer_norm", f"layer_norms.{index}")
            old[name] = value
    return old
