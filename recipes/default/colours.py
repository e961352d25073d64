"""Captions with colours, from which a model learns to fill a hidden colour or garment from the regions."""

from __future__ import annotations

import re
from random import Random

# English, the German stem, and the French masculine and feminine.
_COLOURS = [
    each.split("/")
    for each in (
        *("red/rot/rouge/rouge", "blue/blau/bleu/bleue", "green/grün/vert/verte", "yellow/gelb/jaune/jaune"),
        *("black/schwarz/noir/noire", "white/weiß/blanc/blanche", "brown/braun/marron/marron", "gray/grau/gris/grise"),
        *("orange/orangefarben/orange/orange", "pink/rosafarben/rose/rose", "purple/violett/violet/violette"),
    )
]
# English, and German and French with their genders.
_WORN = "shirt/Hemd n/chemise f,jacket/Jacke f/veste f,dress/Kleid n/robe f,coat/Mantel m/manteau m,hat/Hut m/chapeau m,sweater/Pullover m/pull m,t-shirt/T-Shirt n/t-shirt m,helmet/Helm m/casque m,vest/Weste f/gilet m,suit/Anzug m/costume m"  # noqa: E501
_THINGS = "dog/Hund m/chien m,cat/Katze f/chat m,horse/Pferd n/cheval m,bird/Vogel m/oiseau m,car/Auto n/voiture f,truck/Lastwagen m/camion m,boat/Boot n/bateau m,bicycle/Fahrrad n/vélo m,ball/Ball m/ballon m,umbrella/Regenschirm m/parapluie m"  # noqa: E501
_PEOPLE = [
    each.split("/")
    for each in (
        *("A man/Ein Mann/Un homme", "A woman/Eine Frau/Une femme", "A boy/Ein Junge/Un garçon"),
        *("A girl/Ein Mädchen/Une fille", "A child/Ein Kind/Un enfant", "A person/Eine Person/Une personne"),
    )
]
_DOING = [
    each.split("/")
    for each in (
        *("is smiling/lächelt/sourit", "is sitting outside/sitzt draußen/se repose dehors", "is waiting/wartet/attend"),
        *("walks down the street/geht die Straße entlang/marche dans la rue", "is reading/liest/lit"),
        *(
            "looks at the camera/blickt in die Kamera/regarde l'objectif",
            "jumps/springt/saute",
            "is singing/singt/chante",
        ),
    )
]
_WHERE = [
    each.split("/")
    for each in (
        *(
            "in the grass/im Gras/dans l'herbe",
            "on the beach/am Strand/sur la plage",
            "in the snow/im Schnee/dans la neige",
        ),
        *("near the water/am Wasser/près de l'eau", "in front of a house/vor einem Haus/devant une maison"),
    )
]
_STRONG = {"m": "er", "f": "e", "n": "es"}


def coloured_caption(language: str, random: Random) -> tuple[str, str]:
    is_worn, side = random.random() < 0.7, 1 + (language == "fr")
    colour, nouns = random.choice(_COLOURS), random.choice((_WORN if is_worn else _THINGS).split(",")).split("/")
    noun, gender = nouns[side].split()
    if language == "fr":
        phrase = f"{'une' if gender == 'f' else 'un'} {noun} {colour[2 + (gender == 'f')]}"
    elif is_worn:
        phrase = f"{'einer' if gender == 'f' else 'einem'} {colour[1]}en {noun}"
    else:
        phrase = f"{'eine' if gender == 'f' else 'ein'} {colour[1]}{_STRONG[gender]} {noun}"
    english = re.sub("^a o", "an o", f"a {colour[0]} {nouns[0]}")
    if not is_worn:
        where = random.choice(_WHERE)
        return f"A{english[1:]} {where[0]}.", f"{phrase[0].upper()}{phrase[1:]} {where[side]}."
    who, doing = random.choice(_PEOPLE), random.choice(_DOING)
    link = "avec" if language == "fr" else "mit" if nouns[0] in ("hat", "helmet") else "in"
    return (
        f"{who[0]} {random.choice(['in', 'wearing'])} {english} {doing[0]}.",
        f"{who[side]} {link} {phrase} {doing[side]}.",
    )
