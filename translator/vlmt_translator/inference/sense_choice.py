"""Which models use the lexicon, and what its choices add to a translation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from vlmt_common.languages import language_code
from vlmt_common.lexicon.entries import load_lexicon, spelling
from vlmt_common.messages import Row, SearchOptions, Translation
from vlmt_common.siglip import is_siglip
from vlmt_common.store.record import Record
from vlmt_translator.lexicon.rewriting import HintWriter, Rewriter
from vlmt_translator.lexicon.scene import Scene
from vlmt_translator.lexicon.senses import Chooser

if TYPE_CHECKING:
    from vlmt_translator.inference.translator import Translator


def picks_senses(translator: Translator) -> bool:
    """Whether its photos come as SigLIP's embeddings and its texts in English, as the lexicon needs."""
    ref = translator.ref
    return ref is not None and ref.source_language == "en" and is_siglip(ref.features)


def hint_writer(translator: Translator) -> HintWriter | None:
    ref = translator.ref
    if not (ref and translator.model.takes_hints):
        return None
    return HintWriter(translator.tokeniser, language_code(ref.target_language), translator.model.takes_any_hint)


def rewriters_for(
    translator: Translator, options: SearchOptions, rows: Sequence[Row], photos: Sequence[Record | None]
) -> list[Rewriter | None]:
    """One for each row in which the lexicon has a say."""
    writer, sees = hint_writer(translator), picks_senses(translator)
    chosen = {spelling(word): name.strip().lower() for word, name in options.senses.items()}

    def rewriter(row: Row, photo: Record | None) -> Rewriter | None:
        if row.kind == "option" and translator.model.takes_any_hint:
            return None  # its option tells a value's sense, and the lexicon knows no "Light" roast
        if not (writer or (sees and (photo or chosen or options.explain))):
            return None
        language, scene = writer.language if writer else "", Scene(photo) if photo and sees else None
        return Rewriter(
            Chooser(
                load_lexicon(options.lexicon), language, row.context or row.source, scene, chosen, options.guess_gender
            ),
            writer,
        )

    return list(map(rewriter, rows, photos))


def with_senses(translation: Translation, rewriter: Rewriter, explain: bool) -> Translation:
    return translation.model_copy(
        update={
            "text": rewriter.respelled(translation.text),
            "alternatives": tuple(map(rewriter.respelled, translation.alternatives)),
            "flags": (*translation.flags, *sorted(rewriter.flags)),
            "choices": rewriter.choices if explain else None,
        }
    )
