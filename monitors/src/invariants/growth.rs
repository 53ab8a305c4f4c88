//! FP-growth (Han, Pei and Yin, 2000), within a budget.

use std::collections::BTreeMap;

/// Items in rising order.
pub type Itemset = Vec<usize>;

/// What a search may cost.
#[derive(Clone, Copy)]
pub struct Budget {
    /// Itemsets found.
    pub itemsets: usize,
    /// Items put in trees.
    pub steps: usize,
}

/// The itemsets of 1 to `longest` items that are in at least `support` transactions, shortest first.
/// Where that is over `budget`, the longest are left out. No set is extended by an item that all its
/// transactions have, because the longer set would say no more.
pub fn frequent_itemsets(
    transactions: &BTreeMap<Itemset, usize>,
    support: usize,
    longest: usize,
    budget: Budget,
) -> Vec<Itemset> {
    let paths: Vec<_> = transactions.iter().map(|(items, &count)| (items.clone(), count)).collect();
    let search = |longest| {
        let mut search = Search { support, longest, budget, found: Vec::new() };
        search.grow(&[], &paths, transactions.values().sum()).map(|()| search.found)
    };
    let mut found = (1..=longest).map_while(search).last().unwrap_or_default();
    found.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
    found
}

struct Search {
    support: usize,
    longest: usize,
    budget: Budget,
    found: Vec<Itemset>,
}

impl Search {
    /// Extends `suffix`, which is in `total` transactions, by the items on its counted `paths`.
    /// None if over budget.
    fn grow(&mut self, suffix: &[usize], paths: &[(Itemset, usize)], total: usize) -> Option<()> {
        let mut counts = BTreeMap::<usize, usize>::new();
        for (items, count) in paths {
            self.budget.steps = self.budget.steps.checked_sub(items.len())?;
            items.iter().for_each(|&item| *counts.entry(item).or_default() += count);
        }
        counts.retain(|_, count| (self.support..total).contains(count));
        let mut tree = Tree::default();
        for (items, count) in paths {
            tree.insert(items.iter().copied().filter(|item| counts.contains_key(item)), *count);
        }
        for (item, count) in counts {
            let itemset = [&[item], suffix].concat();
            if itemset.len() < self.longest {
                self.grow(&itemset, &tree.paths_to(item), count)?;
            }
            self.budget.itemsets = self.budget.itemsets.checked_sub(1)?;
            self.found.push(itemset);
        }
        Some(())
    }
}

/// Transactions that begin alike share nodes.
#[derive(Default)]
struct Tree {
    nodes: Vec<Node>,
    /// The place of the node with this item and parent. An item's nodes are together, as in a header table.
    places: BTreeMap<(usize, Option<usize>), usize>,
}

struct Node {
    item: usize,
    parent: Option<usize>,
    count: usize,
}

impl Tree {
    fn insert(&mut self, items: impl Iterator<Item = usize>, count: usize) {
        let mut parent = None;
        for item in items {
            let place = *self.places.entry((item, parent)).or_insert_with(|| {
                self.nodes.push(Node { item, parent, count: 0 });
                self.nodes.len() - 1
            });
            self.nodes[place].count += count;
            parent = Some(place);
        }
    }

    /// The conditional pattern base of `item`.
    fn paths_to(&self, item: usize) -> Vec<(Itemset, usize)> {
        let path = |node: &Node| {
            let ancestors = std::iter::successors(node.parent, |&place| self.nodes[place].parent);
            let mut items: Itemset = ancestors.map(|place| self.nodes[place].item).collect();
            items.reverse();
            (items, node.count)
        };
        self.places
            .range((item, None)..(item + 1, None))
            .map(|(_, &place)| path(&self.nodes[place]))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    const AMPLE: Budget = Budget { itemsets: usize::MAX, steps: usize::MAX };

    fn items_of(mask: usize) -> Itemset {
        (0..9).filter(|item| mask >> item & 1 == 1).collect()
    }

    /// Each of the sets of nine items, once.
    fn every_set() -> BTreeMap<Itemset, usize> {
        (0..512).map(|mask| (items_of(mask), 1)).collect()
    }

    #[test]
    fn it_finds_what_counting_every_set_finds() {
        let mut random = armwarden_learning::seeded(1);
        let mut transactions = every_set();
        transactions.values_mut().for_each(|count| *count = random.random_range(1..20));
        for support in [1, 45, 330, 1300] {
            let is_frequent = |set: &Itemset| {
                let holders =
                    transactions.iter().filter(|(items, _)| set.iter().all(|it| items.contains(it)));
                (1..=7).contains(&set.len()) && holders.map(|(_, count)| count).sum::<usize>() >= support
            };
            let mut found = frequent_itemsets(&transactions, support, 7, AMPLE);
            found.sort();
            assert_eq!(found, Vec::from_iter(every_set().into_keys().filter(is_frequent)), "{support}");
        }
    }

    #[test]
    fn items_that_always_come_together_make_no_pair() {
        let transactions = BTreeMap::from([(vec![0, 1], 5), (vec![2], 5)]);
        assert_eq!(frequent_itemsets(&transactions, 1, 7, AMPLE), [[0], [1], [2]]);
    }

    #[test]
    fn a_small_budget_keeps_all_the_short_sets() {
        for budget in [Budget { itemsets: 100, ..AMPLE }, Budget { steps: 5000, ..AMPLE }] {
            assert_eq!(frequent_itemsets(&every_set(), 1, 7, budget).len(), 9 + 36);
        }
    }
}
