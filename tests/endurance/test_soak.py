from tests.endurance.soak import grown

MEMORY, DESCRIPTORS = ("server", "MiB"), ("runners", "descriptors")


def test_warming_up_and_work_in_hand_are_not_growth():
    assert grown([{MEMORY: min(80, 40 + n), DESCRIPTORS: 12 + 6 * (n % 2)} for n in range(1200)]) == []


def test_a_slow_leak_is():
    assert grown([{MEMORY: 80 + n / 200, DESCRIPTORS: 12 + n // 150} for n in range(1200)]) == [DESCRIPTORS, MEMORY]
