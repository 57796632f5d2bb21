"""Small changes to an input. Changed bytes are seldom still JSON, so JSON is mostly changed as a tree."""

import json

ODD_VALUES = (
    *(None, True, False, 0, -1, 1, 0.5, 999, 2**63, 10**400, 1e308, float("inf"), float("nan")),
    *("", " ", "0", "\0", "\n", "\ud800", "é" * 70, "²", "~", "a: b", [], [None], [[]], [""], [1], {}, {"": {}}),
)


def mutated(data, words, random):
    if random.random() < 0.9 and (tree := as_changed_tree(data, words, random)):
        return tree
    start = random.randint(0, len(data))
    end = start + random.choice((0, 0, 1, 2, 8))
    piece = random.choice((b"", random.randbytes(1), data[start:end] * 40, *[random.choice(words).encode()] * 3))
    return data[:start] + piece + data[end:]


def as_changed_tree(data, words, random):
    """None unless it is a JSON map or list."""
    try:
        tree = json.loads(data)
        nodes = list(_containers(tree))
    except (ValueError, RecursionError):
        return None
    if not nodes:
        return None
    node = random.choice(nodes)
    keys = list(node) if isinstance(node, dict) else range(len(node))
    word = random.choice(words)
    values = (random.choice(ODD_VALUES), random.choice(ODD_VALUES), word, {word: random.choice(ODD_VALUES)})
    value = json.loads(json.dumps(random.choice((*values, [word], random.choice(nodes)))))
    if not keys or random.random() < 0.4:
        node.update({random.choice(words): value}) if isinstance(node, dict) else node.append(value)
    elif random.random() < 0.2:
        del node[random.choice(keys)]
    else:
        node[random.choice(keys)] = value
    return json.dumps(tree).encode()


def _containers(node):
    if isinstance(node, dict | list):
        yield node
        for each in node.values() if isinstance(node, dict) else node:
            yield from _containers(each)
