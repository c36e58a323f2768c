from regress.model import key as keys
from regress.model.key import Key, Patterns

TIMES, PLUS = (Key.of("ops.py", "binary", {"op": op}) for op in "*+")


def test_patterns_match_what_each_alone_would():
    for pattern in ("binary", "binary[op=+]", "ops.py::binary[op=+]", "bin*", "ops.py::*", "binary[op=?]", "bin", "op"):
        assert Patterns(["other", pattern]).find(PLUS) == (pattern if PLUS.matches(pattern) else None)


def test_the_id_of_a_known_case_names_that_case_alone():
    patterns = Patterns([TIMES.full_id], [TIMES, PLUS])
    assert (patterns.match(TIMES), patterns.match(PLUS)) == (True, False)


def test_ids_are_looked_up_and_never_compiled(monkeypatch):
    monkeypatch.delattr(keys, "_glob_regex")
    cases = [Key.of("ops.py", "matmul", {"shape": f"{size}*{size}"}) for size in range(2000)]
    assert list(filter(Patterns([key.full_id for key in cases[:1500]], cases).match, cases)) == cases[:1500]
