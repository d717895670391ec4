"""Synthetic support messages. Gold spans are recorded as the templates are filled in.

The streets and towns are invented. Each postcode is a gold span inside its address.
"""

import re
from random import Random
from typing import NamedTuple

from .documents import Document, Entity

_SLOT = re.compile(r"\{(\w+)\}")
_LETTERS = "ABDEFGHJLNPRTUWXY"
_HASTY_POSTCODE_SHARE = 0.04


class Language(NamedTuple):
    """The phrases of one language. A vertical bar separates the alternatives in each field."""

    openings: str
    problems: str
    deliveries: str
    asides: str
    address_layouts: str
    streets: str
    towns: str


LANGUAGES = {
    "en": Language(
        "Hello,|Hi there,|Good morning,|Dear support team,",
        "My order {ORDER} has not arrived.|Where is order {ORDER}?|Please cancel order {ORDER}."
        "|Invoice {INVOICE} for order {ORDER} shows the wrong total."
        "|I have paid invoice {INVOICE} twice.|The lamp in order {ORDER} came broken.",
        "Please send it to {ADDRESS} instead.|My address is {ADDRESS}."
        "|We have moved to {ADDRESS} and nobody told the courier.",
        "I have waited {days} days.|The article number is {article}.|Thank you for your help."
        "|I also asked about {ORDER} last week.|You still owe me a copy of {INVOICE}.",
        "{house} {street}, {town} {POSTCODE}|{house} {street}, {town}, {POSTCODE}"
        "|Flat {days}, {house} {street}, {town} {POSTCODE}",
        "Larkmere Road|Tansy Lane|Old Wicken Street|Harrowby Close|Pennant Hill|Quillon Avenue",
        "Eastwold|Marlbeck|Upper Denholt|Thornwick|Saxby on Wend",
    ),
    "de": Language(
        "Hallo,|Guten Tag,|Sehr geehrte Damen und Herren,",
        "Meine Bestellung {ORDER} ist nicht angekommen.|Wo bleibt die Bestellung {ORDER}?"
        "|Die Rechnung {INVOICE} zur Bestellung {ORDER} ist falsch."
        "|Ich habe die Rechnung {INVOICE} doppelt bezahlt.",
        "Bitte liefern Sie an {ADDRESS}.|Meine Adresse lautet {ADDRESS}."
        "|Wir wohnen jetzt in {ADDRESS} und warten dort.",
        "Ich warte seit {days} Tagen.|Die Artikelnummer ist {article}.|Vielen Dank im Voraus."
        "|Auch {ORDER} fehlt noch.|Bitte schicken Sie mir eine Kopie von {INVOICE}.",
        "{street} {house}, {POSTCODE} {town}|{street} {house}a, {POSTCODE} {town}",
        "Lerchenauweg|Am Tannbruch|Wiesengrundstraße|Alte Mühlgasse|Falkenrieder Allee",
        "Oberlindach|Brunnstedt|Bad Wellern|Kleinhasel",
    ),
    "es": Language(
        "Hola,|Buenos días,|Estimado equipo,",
        "Mi pedido {ORDER} no ha llegado.|¿Dónde está el pedido {ORDER}?"
        "|La factura {INVOICE} del pedido {ORDER} es incorrecta."
        "|He pagado dos veces la factura {INVOICE}.",
        "Por favor, envíenlo a {ADDRESS}.|Mi dirección es {ADDRESS}."
        "|Ahora vivimos en {ADDRESS} desde el lunes.",
        "Llevo {days} días esperando.|El número de artículo es {article}.|Muchas gracias."
        "|Tampoco sé nada de {ORDER}.|Necesito una copia de {INVOICE}.",
        "{street} {house}, {POSTCODE} {town}|{street}, {house}, {POSTCODE} {town}",
        "Calle del Almendral|Avenida Los Tejos|Plaza Miravalles|Calle Roblecillo",
        "Valdeluna|Torrecerezo|Villar del Sauce|Puentealto",
    ),
    "fr": Language(
        "Bonjour,|Madame, Monsieur,",
        "Ma commande {ORDER} est en retard.|Où est la commande {ORDER} ?"
        "|La facture {INVOICE} de la commande {ORDER} est fausse.",
        "Merci de livrer au {ADDRESS}.|Mon adresse est {ADDRESS}."
        "|Nous habitons au {ADDRESS} depuis lundi.",
        "Cela fait {days} jours.|La référence est {article}.|Merci beaucoup."
        "|Il manque aussi {ORDER}.",
        "{house} {street}, {POSTCODE} {town}|{house} bis {street}, {POSTCODE} {town}",
        "rue des Aubépins|avenue du Clos Fleuri|chemin de la Saulaie|impasse Valmorin"
        "|boulevard des Trois Saules|quai Beaurivet",
        "Montclairon|Saint-Aubrin|Villeroche|Bellerive-sur-Orne",
    ),
}


def support_messages(counts: dict[str, int], seed: int) -> list[Document]:
    """Return this many messages in each language, in random order."""
    random = Random(seed)
    messages = [_message(code, random) for code, count in counts.items() for _ in range(count)]
    random.shuffle(messages)
    return messages


def _message(code: str, random: Random) -> Document:
    language, message = LANGUAGES[code], Document(code, "support", "")
    parts = [language.openings, language.problems]
    parts += [part for part in (language.deliveries, language.asides) if random.random() < 0.6]
    opening, *sentences = (random.choice(part.split("|")) for part in parts)
    _write(message, f"{opening}\n{' '.join(sentences)}", random)
    return message


def _write(message: Document, template: str, random: Random) -> None:
    """Append a template to the message. A slot with an upper-case name becomes a gold span."""
    for position, piece in enumerate(_SLOT.split(template)):
        if position % 2 == 0:
            message.text += piece
            continue
        start = len(message.text)
        _write(message, _slot_value(piece, message.language, random), random)
        if piece.isupper():
            message.entities.append(Entity(start, len(message.text), piece))


def _slot_value(slot: str, code: str, random: Random) -> str:
    language, number = LANGUAGES[code], str(random.randrange(10_000, 99_999))
    postcode = f"ZZ{number[0]} {number[1]}{''.join(random.choices(_LETTERS, k=2))}"
    if random.random() < _HASTY_POSTCODE_SHARE:
        postcode = postcode.lower().replace(" ", "")
    # Orders, invoices and articles can all be bare numbers, which only the context tells apart.
    alternatives = {
        "ORDER": f"A-{number}|A-{number}|WEB{number}|{number}7",
        "INVOICE": f"INV-{number}|INV-{number}|{number}2",
        "ADDRESS": language.address_layouts,
        "POSTCODE": postcode if code == "en" else number,
        "article": f"{number}|{number}5",
        "days": str(random.randint(2, 21)),
        "house": str(random.randint(1, 140)),
        "street": language.streets,
        "town": language.towns,
    }
    return random.choice(alternatives[slot].split("|"))
