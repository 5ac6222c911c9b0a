"""The one error that users are meant to read."""


class InputError(ValueError):
    """Something that the user gave cannot be used. The message says what, and what to do."""


def size_text(shape: tuple[int, ...]) -> str:
    """A shape as people write it: 240 x 240 x 155."""
    return " x ".join(str(n) for n in shape)
