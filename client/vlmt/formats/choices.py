"""The choice of a word's sense, as a line that a person reads."""

from vlmt_common.senses import Choice, Rival

_DECIDERS = {"photo": "by the photo", "text": "by the text", "lexicon": "by the lexicon", "user": "by you"}


def describe_choice(choice: Choice) -> str:
    """Such as ``bat: baseball bat (Schläger), by the photo, 97% sure. Rivals: flying bat (Fledermaus) 3%``."""
    parts = ["left to the model"] if choice.sense is None else [_named(choice), _DECIDERS[choice.by]]
    if choice.by != "user" and choice.confidence is not None:
        parts.append(f"{choice.confidence:.0%} sure")
    has_odds = any(rival.confidence for rival in choice.rivals)
    rivals = [_named(each) + f" {each.confidence:.0%}" * has_odds for each in choice.rivals]
    word = choice.word + f"#{choice.occurrence}" * (choice.occurrence > 1)
    line = f"{word}: {', '.join(parts)}."
    return f"{line} {'Rivals' if choice.sense else 'Senses'}: {', '.join(rivals)}." if rivals else line


def _named(each: Choice | Rival) -> str:
    return f"{each.sense}" if each.translation == each.sense else f"{each.sense} ({each.translation})"
