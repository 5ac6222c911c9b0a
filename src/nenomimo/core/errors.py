"""The errors that users are meant to read."""


class InputError(ValueError):
    """Something that the user gave cannot be used. The message says what, and what to do."""


def size_text(shape: tuple[int, ...]) -> str:
    """A shape as people write it: 240 x 240 x 155."""
    return " x ".join(str(n) for n in shape)


SeriesKey = int | str  # a DICOM series' number, or "4.2" for the second volume with the number 4


class SeveralSeries(InputError):
    """One series must be chosen from a DICOM folder.

    The `descriptions` may name the patient. They are for a screen, and stay out of the message.
    """

    def __init__(
        self,
        choices: dict[SeriesKey, str],
        descriptions: dict[SeriesKey, str],
        name: str = "The folder",
    ) -> None:
        super().__init__(choices, {}, name)
        self.choices, self.descriptions, self.name = choices, descriptions, name

    def __str__(self) -> str:
        listed = "; ".join(f"{key}: {text}" for key, text in self.choices.items())
        return f"{self.name} holds these series, so pick one with --series or series=. {listed}."

    @property
    def described(self) -> dict[str, SeriesKey]:
        """A line for each series, to choose from on screen."""
        return {
            f"{key}: {self.descriptions.get(key, '')} ({text})".replace(":  (", ": ("): key
            for key, text in self.choices.items()
        }


OUT_OF_MEMORY = "Memory ran out: close other programs, or crop or downsample the image."
