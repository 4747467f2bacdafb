import random
from decimal import Decimal

import pytest

from pulumi_jupyter.crds.quantity import amount, canonical


@pytest.mark.parametrize(
    ("given", "number", "stored"),
    [
        (0.5, "0.5", "500m"),
        (1000, "1000", "1k"),
        ("2000m", "2", "2"),
        ("1.5Gi", "1610612736", "1536Mi"),
        ("0.5Ki", "512", "512"),
        ("12e2", "1200", "1200"),
        ("1E6", "1000000", "1e6"),
        ("1E", "1e18", "1E"),
        ("0.1n", "1e-9", "1n"),
        ("-0Gi", "0", "0"),
    ],
)
def test_value_and_stored_spelling(given, number, stored):
    assert (amount(given), canonical(given)) == (Decimal(number), stored)


@pytest.mark.parametrize(
    "text", ["", "Gi", "1K", "1GB", "1 Gi", "1gi", "1,5Gi", "NaN", "1Zi", "1e1.5", "1e9999", "٣", "1\n"]
)
def test_refusals_say_what_is_accepted(text):
    with pytest.raises(ValueError, match="500m, 2 or 10Gi"):
        amount(text)


def test_the_stored_spelling_keeps_the_value():
    chance = random.Random(1)
    units = ["", "n", "m", "k", "G", "E", "Ki", "Gi", "Pi", "e2", "E-4", "e30"]
    for _ in range(2000):
        whole = chance.choice([0, 1, 1000, 1024, chance.randrange(10**6)])
        text = f"{whole}.{chance.randrange(8) * 125}{chance.choice(units)}"
        assert amount(canonical(text)) == amount(text), text
