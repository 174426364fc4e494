"""Seeded spellings of quantities, sound and unsound."""

SUFFIXES = ["", "", "n", "u", "m", "m", "k", "M", "G", "T", "P", "E"]
SUFFIXES += ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]

AWKWARD = [
    *(
        "",
        "+",
        "-",
        ".",
        "m",
        "Ti",
        "Pi",
        "e-9",
        "e-10",
        "1.",
        ".5",
        "007",
        "+1",
        "-0",
        "-1",
        " 1 ",
        "1 Gi",
        "1\n",
    ),
    *("1K", "1ki", "1mi", "1MB", "1e", "1E", "1E3", "1e+3", "1e-3", "1e1.5", "1e3Ki", "e3", ".e3"),
    *("NaN", "Inf", "0x10", "1_000", "1,5", "1..2", "--1", "\N{ARABIC-INDIC DIGIT ONE}"),
    *("1n", "0.0001", "0.0010001", "8Ei", "9Ei", "7.999999999999999999Ei", "10E", "1e30"),
    *("9223372036854775807", "9223372036854775808", "0." + "0" * 40 + "1", "1" * 40),
    *(0, 1, 0.1, 1.5, 1e-7, 1e21, 12345678901234567890),
]


def quantity(random):
    def digits():
        return "".join(random.choices("0123456789", k=random.choice([0, 1, 1, 1, 2, 3, 4, 9, 19])))

    text = random.choice(["", "", "", "+", "-"]) + digits()
    if random.random() < 0.5:
        text += "." + digits()
    if random.random() < 0.2:
        text += random.choice("eE") + random.choice(["", "+", "-"]) + str(random.randrange(25))
    else:
        text += random.choice(SUFFIXES)
    if random.random() < 0.15:
        at = random.randint(0, len(text))
        text = text[:at] + random.choice(" .+-iKmB_") + text[at:]
    return text
