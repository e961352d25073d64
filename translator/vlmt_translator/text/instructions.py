"""Whether an English sentence tells of care, safety or allergens, where a fluent mistake does harm."""

import re

_ANYWHERE = r"""
    warning caution dangers? hazard\w* choking suffocat\w+ strangulation flammable toxic irritat\w+ swallowed
    supervision unattended allerg\w+ injur(?:y|ies) risk.of keep.(?:away|out|clear|refrigerated|frozen)
    out.of.(?:the.)?reach not.(?:suitable|intended|recommended|a.toy|for) may.(?:contain|cause) traces.of
    (?:in|out)door.use.only external.use (?:machine|hand).wash wash.(?:at|in|with|before|inside|separately|by) tumble
    bleach dry.clean\w* (?:line|air).dry dry.flat (?:dishwasher|microwave|oven|freezer).(?:safe|proof) damp.cloth
    (?:wipe|spot).clean best.before must should never.(?:put|leave|use|place) to.(?:prevent|avoid) safety contains?
    wash(?:ed|ing)? recommend(?:ed)? may.(?:become|stain|shrink|fade|occur|damage|transfer) immediately doctor
    physician pregnan\w+ (?:cool|warm|hot).iron ventilated.(?:area|room) once.opened after.opening
    (?:gluten|nuts?|lactose|dairy).free
"""
# Imperatives, which begin a sentence or a clause.
_FIRST = r"""
    do.not don['’]t never always avoid ensure make.sure wash rinse wipe soak iron dry clean launder reshape remove
    store.(?:in|at|away|below|upright) keep.(?!your?\b|it\b|up\b|things\b)\w+ unplug disconnect discontinue discard
    dispose consult seek supervise inspect refrigerate defrost reheat consume use.only only.use contains tighten
    protect.from use.in blot treat apply reapply allow.to handle.with if.(?:swallowed|in) in.case.of
"""
_INSTRUCTION = re.compile(
    rf"\b(?:{'|'.join(_ANYWHERE.split())})\b|(?:^\W*|[,;:] |\bplease )(?:{'|'.join(_FIRST.split())})(?![\w-])",
    re.IGNORECASE,
)


def is_instruction(sentence: str) -> bool:
    return _INSTRUCTION.search(sentence) is not None
