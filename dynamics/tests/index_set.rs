//! Small sets of numbers.

use std::collections::BTreeSet;

use armwarden_dynamics::IndexSet;

#[test]
fn it_behaves_as_a_set() {
    let lists: [&[usize]; 5] = [&[], &[0], &[63], &[0, 1, 17, 63], &[40, 17, 17, 2]];
    let sets =
        lists.map(|it| (IndexSet::from_iter(it.iter().copied()), BTreeSet::from_iter(it.iter().copied())));
    for (ours, theirs) in &sets {
        assert_eq!(ours.is_empty(), theirs.is_empty());
        (0..70).for_each(|index| assert_eq!(ours.has(index), theirs.contains(&index)));
        for (other, their_other) in &sets {
            assert!((*ours | *other).iter().eq(theirs | their_other));
            assert!((*ours & *other).iter().eq(theirs & their_other));
            assert!(ours.without(*other).iter().eq(theirs - their_other));
        }
    }
    assert!(IndexSet::ALL.iter().eq(0..64));
}

#[test]
fn a_number_is_put_in_or_taken_out_alone_and_one_beyond_63_never_is() {
    let mut set = IndexSet::only(5);
    for (index, is_in, bits) in
        [(0, true, 33), (0, true, 33), (5, false, 1), (5, false, 1), (64, true, 1), (64, false, 1)]
    {
        set.set(index, is_in);
        assert_eq!(set, IndexSet(bits));
    }
}
