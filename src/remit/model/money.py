"""Dollars, as people read them."""


def dollars(amount: float) -> str:
    whole, fraction = f"{amount:,.{4 if amount >= 0.01 else 6}f}".split(".")
    return f"${whole}.{fraction.rstrip('0'):0<2}"
