from docs.generate import generate


def test_the_generated_pages_are_up_to_date():
    stale = [path.name for path, text in generate().items() if path.read_text(encoding="utf-8") != text]
    assert not stale, "Renew them with `make reference`, or `python -m docs.generate`."
