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
_WORN = (
    "shirt/Hemd n/chemise f,jacket/Jacke f/veste f,dress/Kleid n/robe f,coat/Mantel m/manteau m,hat/Hut m/chapeau m,"
    "sweater/Pullover m/pull m,t-shirt/T-Shirt n/t-shirt m,helmet/Helm m/casque m,vest/Weste f/gilet m,"
    "suit/Anzug m/costume m,uniform/Uniform f/tenue f,skirt/Rock m/jupe f,scarf/Schal m/foulard m,"
    "cap/Mütze f/casquette f,jersey/Trikot n/maillot m,top/Oberteil n/haut m,swimsuit/Badeanzug m/maillot_de_bain m"
)
_THINGS = (
    "dog/Hund m/chien m,cat/Katze f/chat m,horse/Pferd n/cheval m,bird/Vogel m/oiseau m,car/Auto n/voiture f,"
    "truck/Lastwagen m/camion m,boat/Boot n/bateau m,bicycle/Fahrrad n/vélo m,ball/Ball m/ballon m,"
    "umbrella/Regenschirm m/parapluie m,tent/Zelt n/tente f,bag/Tasche f/sac m,chair/Stuhl m/chaise f,"
    "toy/Spielzeug n/jouet m,flower/Blume f/fleur f,bus/Bus m/bus m,cow/Kuh f/vache f,sign/Schild n/panneau m"
)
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
_ANIMALS_DOING = [
    each.split("/")
    for each in ("is playing/spielt/joue", "sleeps/schläft/dort", "runs/rennt/court", "is eating/frisst/mange")
]
_STRONG = {"m": "er", "f": "e", "n": "es"}


def coloured_caption(language: str, random: Random) -> tuple[str, str]:
    """Many have two colours, so that the model has to find the right region for each."""
    side, is_worn = 1 + (language == "fr"), random.random() < 0.6
    english, phrase = _coloured(_WORN if is_worn else _THINGS, language, is_worn, random)
    if is_worn:
        who, doing = random.choice(_PEOPLE), random.choice(_DOING)
        on_top = english.endswith((" hat", "helmet", "cap", "scarf"))
        link = "avec" if language == "fr" else "mit" if on_top else "in"
        source = f"{who[0]} {random.choice(['in', 'wearing'])} {english} {doing[0]}"
        target = f"{who[side]} {link} {phrase} {doing[side]}"
    else:
        is_animal = english.endswith(("dog", "cat", "horse", "bird", "cow"))
        where = random.choice(_WHERE)
        doing = random.choice(_ANIMALS_DOING) if is_animal else ["", "", ""]
        source = " ".join(filter(None, [f"A{english[1:]}", doing[0], where[0]]))
        target = " ".join(filter(None, [phrase[0].upper() + phrase[1:], doing[side], where[side]]))
    if random.random() < 0.4:
        english, phrase = _coloured(_THINGS, language, True, random)
        source, target = (
            f"{source} next to {english}",
            target + (" à côté d'" if language == "fr" else " neben ") + phrase,
        )
    return f"{source}.", f"{target}."


def _coloured(things: str, language: str, is_dative: bool, random: Random) -> tuple[str, str]:
    colour, nouns = random.choice(_COLOURS), random.choice(things.split(",")).split("/")
    noun, gender = nouns[1 + (language == "fr")].split()
    if language == "fr":
        phrase = f"{'une' if gender == 'f' else 'un'} {noun.replace('_', ' ')} {colour[2 + (gender == 'f')]}"
    elif is_dative:
        phrase = f"{'einer' if gender == 'f' else 'einem'} {colour[1]}en {noun}"
    else:
        phrase = f"{'eine' if gender == 'f' else 'ein'} {colour[1]}{_STRONG[gender]} {noun}"
    return re.sub("^a o", "an o", f"a {colour[0]} {nouns[0]}"), phrase
