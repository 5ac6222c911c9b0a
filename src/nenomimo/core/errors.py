"""The errors that users are meant to read."""


class InputError(ValueError):
    """Something that the user gave cannot be used. The message says what, and what to do."""


def size_text(shape: tuple[int, ...]) -> str:
    """A shape as people write it: 240 x 240 x 155."""
    return " x ".join(str(n) for n in shape)


class SeveralSeries(InputError):
    """One series must be chosen from a DICOM folder."""

    def __init__(self, choices: dict[int, str], name: str = "The folder") -> None:
        super().__init__(choices, name)
        self.choices, self.name = choices, name

    def __str__(self) -> str:
        listed = "; ".join(f"{number}: {text}" for number, text in self.choices.items())
        return f"{self.name} holds these series, so pick one with --series or series=. {listed}."


OUT_OF_MEMORY = "Memory ran out: close other programs, or crop or downsample the image."
