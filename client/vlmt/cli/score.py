"""``vlmt score``."""

from pathlib import Path

import click

from vlmt_common.errors import VlmtError

_PATH = click.Path(path_type=Path, allow_dash=True)


@click.command()
@click.argument("hyp", type=_PATH)
@click.argument("ref", type=_PATH)
@click.option("--lang", "language", required=True, metavar="CODE", help="The language of both files, such as de.")
@click.option("--paraphrases", type=_PATH, metavar="FILE", help="METEOR's table, such as paraphrase-de.gz.")
@click.option("--encoding", metavar="NAME", help="Of both files.  [default: UTF-8]")
@click.option("--json", "as_json", is_flag=True, help="Print the scores and their signatures as JSON.")
def score(hyp: Path, ref: Path, language: str, paraphrases: Path | None, encoding: str | None, as_json: bool) -> None:
    """Score translations with BLEU, chrF and METEOR.

    HYP holds the translations and REF the references: plain, untokenised text, line for line. - is standard input.
    A blank line counts. As in sacreBLEU, a decomposed accent differs from a composed one.

    METEOR needs Java and the 'meteor' extra, and lines of at most 1,000 tokens. It knows cs, da, de, en, es, fi, fr,
    hu, it, nl, no, pt, ro, ru, sv and tr. Its paraphrase tables are at
    https://github.com/cmu-mtlab/meteor/tree/master/data. --json gives bleu, bleu_multi30k, chrf, meteor, signatures and
    meteor_note. METEOR's signature ends with the start of its table's SHA-256, or with 'without paraphrases'.

    \b
    Example:
      vlmt score translated.de test.de --lang de
    """
    from vlmt import services
    from vlmt.formats import format_of, read_lines
    from vlmt_common.languages import language_code

    for path in (hyp, ref):
        if format_of(path).kind == "table":
            raise VlmtError(f"{path} is a table: give plain text with a sentence a line, or use vlmt evaluate.")
    hypotheses, references = read_lines(hyp, encoding), read_lines(ref, encoding)
    scores = services.score(hypotheses, references, language_code(language), paraphrases=paraphrases)
    if as_json:
        click.echo(scores.model_dump_json())
    else:
        for label, name in (
            ("BLEU", "bleu"),
            ("BLEU (Multi30k)", "bleu_multi30k"),
            ("chrF", "chrf"),
            ("METEOR", "meteor"),
        ):
            if name in scores.signatures:
                click.echo(f"{label:<16}{getattr(scores, name):6.2f}  {scores.signatures[name]}")
    if scores.meteor_note:
        click.echo(scores.meteor_note, err=True)
