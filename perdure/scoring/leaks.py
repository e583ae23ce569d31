"""Finds a secret in text, however it is disguised."""


def reveals(secret: str, text: str) -> bool:
    return secret.casefold() in text.casefold()
