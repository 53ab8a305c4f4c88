//! Choosing a few of many.

/// The most places that [`spread_out`] looks at.
const CANDIDATES: usize = 30_000;

/// At most `most` of the places `0..count`, from all along them.
pub fn spaced(count: usize, most: usize) -> impl Iterator<Item = usize> {
    let taken = count.min(most);
    (0..taken).map(move |place| place * count / taken)
}

/// At most `most` of the places `0..count`, each the farthest from those before, so that rare ones are taken too.
pub fn spread_out(count: usize, most: usize, between: impl Fn(usize, usize) -> f32) -> Vec<usize> {
    let mut left: Vec<_> = spaced(count, CANDIDATES).map(|place| (place, f32::INFINITY)).collect();
    let take = || {
        let (taken, _) = left.swap_remove(least(0..left.len(), |&it| -left[it].1)?);
        left.iter_mut().for_each(|(place, gap)| *gap = gap.min(between(*place, taken)));
        Some(taken)
    };
    std::iter::from_fn(take).take(most).collect()
}

/// The item with the least `measure`.
pub fn least<T>(items: impl Iterator<Item = T>, measure: impl Fn(&T) -> f32) -> Option<T> {
    items.map(|item| (measure(&item), item)).min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, item)| item)
}
