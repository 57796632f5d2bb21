"""Dollars, as people read them."""


def dollars(amount: float) -> str:
    whole, fraction = f"{amount:,.6f}".split(".")
    return f"${whole}.{fraction.rstrip('0'):0<2}"
