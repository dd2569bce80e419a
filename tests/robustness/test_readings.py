from random import Random

from tests.robustness.readings import compare


def test_the_lexer_and_the_engine_see_the_same_values_and_statements(dialect, make_database):
    ways, disagreements = compare(dialect, make_database(dialect), Random(1), 600)
    assert disagreements == []
    assert min(ways["compared by value"], ways["passed"], ways["refused"]) > 100
