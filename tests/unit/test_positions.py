from hypothesis import given, seed
from hypothesis import strategies as st

from compass_core.mail import positions

sets = st.sets(st.integers(0, 30))


@seed(1)
@given(sets, sets)
def test_ranges_behave_as_the_sets_they_stand_for(left, right):
    a, b = positions.of(left), positions.of(right)

    assert list(positions.each(a)) == sorted(left)
    assert positions.count(a) == len(left)
    assert positions.union(a, b) == positions.of(left | right)
    assert positions.without(a, b) == positions.of(left - right)
    assert {each for each in range(32) if positions.contains(a, each)} == left


def test_a_multirange_is_read_as_postgresql_writes_it():
    assert positions.parse("{[1,4),[9,10)}") == positions.of([1, 2, 3, 9])
    assert positions.parse("{}") == ()
