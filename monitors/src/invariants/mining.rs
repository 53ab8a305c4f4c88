//! Finds the rules in healthy runs, and prunes those that shorter ones imply.

use std::collections::{BTreeMap, BTreeSet};

use super::Settings;
use super::columns::Column;
use super::condition::Condition;
use super::growth::{Budget, Itemset, frequent_itemsets};
use super::rules::{MOST_ANTECEDENTS, MOST_RULES, Rule};
use crate::Stream;

/// Brief lapses are allowed, but not if they are the usual thing.
const CONFIDENCE: f32 = 0.9;
const BUDGET: Budget = Budget { itemsets: 100_000, steps: 30_000_000 };
/// Words of bits that may be compared. Once they are spent, no longer rules are looked for.
const MOST_WORDS: usize = 2_000_000_000;
/// FP-growth reads at most this many items, from rows that are evenly spread. Rules are checked on every row.
const MOST_ITEMS: usize = 4_000_000;

/// The rules of `runs`, shortest first, and then best borne out first.
pub fn mine(runs: &[Stream], columns: &[Column], settings: &Settings) -> Vec<Rule> {
    let pairs = |(signal, column)| Condition::pairs(signal, column, settings.as_in_paper);
    // Item `i ^ 1` is the opposite of item `i`.
    let conditions: Vec<_> = columns.iter().enumerate().flat_map(pairs).flatten().collect();
    let [true_in, briefly_true_in] = [settings.grace, 0].map(|grace| {
        Vec::from_iter(conditions.iter().map(|it| Rows::steady(runs, grace, |row| it.holds(row, 1.0))))
    });
    let all = Rows::steady(runs, settings.grace, |_| true);
    let shares: Vec<_> = true_in.iter().map(|rows| rows.count() as f32 / all.count().max(1) as f32).collect();

    let may_be_premise =
        |&item: &usize| settings.as_in_paper || !columns[conditions[item].signal].is_sensor();
    let items: Vec<_> = (0..conditions.len()).filter(may_be_premise).collect();
    let mut premises = frequent_premises(&items, &true_in, &all, settings.support);
    premises.splice(..0, (!settings.as_in_paper).then(Vec::new));

    let (mut known, mut rules, mut words) = (Known::default(), Vec::new(), 0);
    for premise in premises {
        if rules.len() >= MOST_RULES || words > MOST_WORDS {
            break;
        }
        let rows = premise.iter().fold(all.clone(), |rows, &item| rows.and(&true_in[item]));
        let (implied, occasions) = (known.implied_by(&premise), rows.stretches() as f32);
        words += (premise.len() + 1) * rows.0.len();
        for (item, &consequent) in conditions.iter().enumerate() {
            let is_own = premise.iter().any(|&it| conditions[it].signal == consequent.signal);
            // How often chance alone would have broken it.
            let evidence = occasions * shares[item ^ 1];
            let is_telling = match premise[..] {
                [] => !columns[consequent.signal].is_sensor(),
                _ => evidence > settings.evidence * (premise.len() - 1) as f32,
            };
            if is_own || !is_telling || implied.contains(&item) {
                continue;
            }
            let breach = rows.first_word_shared_with(&true_in[item ^ 1]);
            words += breach.unwrap_or(rows.0.len());
            let confidence = || rows.clone().and(&briefly_true_in[item]).count() as f32 / rows.count() as f32;
            if breach.is_none() && confidence() >= CONFIDENCE {
                known.add(&premise, item);
                let premise = premise.iter().map(|&item| conditions[item]).collect();
                rules.push((evidence, Rule { premise, consequent }));
            }
        }
    }
    rules.sort_by(|(a, first), (b, second)| {
        first.premise.len().cmp(&second.premise.len()).then(b.total_cmp(a))
    });
    rules.into_iter().map(|(_, rule)| rule).take(MOST_RULES).collect()
}

/// The sets of `items` that are true together in the share `support` of `all` rows.
fn frequent_premises(items: &[usize], true_in: &[Rows], all: &Rows, support: f32) -> Vec<Itemset> {
    let mut transactions = BTreeMap::<Itemset, usize>::new();
    let stride = (all.count() * items.len()).div_ceil(MOST_ITEMS).max(1);
    for row in (0..all.0.len() * 64).filter(|&row| all.has(row)).step_by(stride) {
        let true_items = items.iter().copied().filter(|&item| true_in[item].has(row));
        *transactions.entry(true_items.collect()).or_default() += 1;
    }
    let support = (support * transactions.values().sum::<usize>() as f32).ceil() as usize;
    frequent_itemsets(&transactions, support, MOST_ANTECEDENTS, BUDGET)
}

/// The consequents of each premise, by the rules so far and by their contrapositives.
#[derive(Default)]
struct Known(BTreeMap<Itemset, Vec<usize>>);

impl Known {
    fn add(&mut self, premise: &[usize], consequent: usize) {
        let forbidden = BTreeSet::from_iter(premise.iter().copied().chain([consequent ^ 1]));
        for &item in &forbidden {
            let others = forbidden.iter().copied().filter(|&other| other != item);
            self.0.entry(others.collect()).or_default().push(item ^ 1);
        }
    }

    fn implied_by(&self, premise: &[usize]) -> BTreeSet<usize> {
        let subset = |mask: usize| -> Itemset {
            premise
                .iter()
                .enumerate()
                .filter(|(place, _)| mask >> place & 1 == 1)
                .map(|(_, &it)| it)
                .collect()
        };
        (0..1 << premise.len()).filter_map(|mask| self.0.get(&subset(mask))).flatten().copied().collect()
    }
}

/// A set of rows, with a bit for each.
#[derive(Clone)]
struct Rows(Vec<u64>);

impl Rows {
    /// Those that pass `test`, as did the `grace` rows before them.
    fn steady(runs: &[Stream], grace: u32, test: impl Fn(&[f32]) -> bool) -> Self {
        let mut words = vec![0; runs.iter().map(Stream::len).sum::<usize>().div_ceil(64)];
        let streaks = runs
            .iter()
            .flat_map(|run| run.rows().scan(0, |streak, row| Some(super::extend(streak, test(row)))));
        for (row, streak) in streaks.enumerate() {
            words[row / 64] |= u64::from(streak > grace) << (row % 64);
        }
        Self(words)
    }

    fn has(&self, row: usize) -> bool {
        self.0[row / 64] >> (row % 64) & 1 == 1
    }

    fn count(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// How many unbroken stretches it has.
    fn stretches(&self) -> u32 {
        let before = [0].iter().chain(&self.0);
        self.0
            .iter()
            .zip(before)
            .map(|(word, before)| (word & !(word << 1 | before >> 63)).count_ones())
            .sum()
    }

    fn and(mut self, other: &Self) -> Self {
        self.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word &= other);
        self
    }

    fn first_word_shared_with(&self, other: &Self) -> Option<usize> {
        self.0.iter().zip(&other.0).position(|(word, other)| word & other != 0)
    }
}
