//! What the numbers in an identifier's payloads do.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::field::{Data, Field};
use super::habit::{Course, Habit};
use super::traffic::Finding;

/// A number leaps when it changes, and leaves its range, by so many times its greatest step in training.
const MARGIN: i64 = 4;
/// A leap is forged if it is so many times its own lowest bit; that of a switch or a carry is far less.
const INTRICATE: f32 = 32.0;
/// Or if so many numbers leap at once.
const MANY: f32 = 4.0;
/// A number needs so many different changes in the training to have habits: about a minute of a robot's work.
const FEWEST_CHANGES: usize = 12_000;

#[derive(Serialize, Deserialize)]
pub struct Payload {
    /// Values are measured from this one.
    origin: Data,
    numbers: Vec<Number>,
}

#[derive(Serialize, Deserialize)]
struct Number {
    field: Field,
    range: [i32; 2],
    greatest_step: u32,
    habit: Option<Habit>,
}

/// What each number has done in one run.
#[derive(Clone, Default)]
pub struct Past {
    courses: [Course; 8],
    /// Of the values that were believed.
    ranges: [[i32; 2]; 8],
}

impl Payload {
    /// From its payloads in each run that has it.
    pub fn learn(runs: &[Vec<Data>]) -> Self {
        let origin = runs[0][0];
        // A counter, or a run that is given twice, makes the same few changes again and again.
        let distinct = HashSet::<_>::from_iter(runs.iter().flat_map(|run| run.windows(2)));
        let number = |field: Field| {
            let changes = distinct.iter().filter(|pair| field.step(&pair[0], &pair[1]) != 0).count();
            Number::learn(field, &origin, runs, changes >= FEWEST_CHANGES)
        };
        let numbers = Field::find(runs).into_iter().map(number).collect();
        let mut payload = Self { origin, numbers };
        for run in runs {
            let mut past = Past::default();
            for pair in run.windows(2) {
                payload.follow(&mut past, &pair[0], &pair[1]);
                for (number, course) in payload.numbers.iter_mut().zip(&past.courses) {
                    if let Some(habit) = &mut number.habit {
                        habit.allow(course);
                    }
                }
            }
        }
        payload
    }

    pub fn is_sound(&self) -> bool {
        self.numbers.len() <= 8 && self.numbers.iter().all(|number| number.field.is_sound())
    }

    /// The leaps from the `trusted` payload.
    pub fn leaps(
        &self,
        past: &Past,
        trusted: &Data,
        latest: &Data,
        data: &Data,
    ) -> impl Iterator<Item = Finding> {
        let leaps = self.numbers.iter().zip(past.ranges).filter_map(|(number, believed)| {
            let (field, usual) = (number.field, MARGIN * i64::from(number.greatest_step));
            let leap = field.step(trusted, data).abs();
            let [least, most] = believed.into_iter().fold(number.range, widened).map(i64::from);
            let has_leapt =
                leap > usual && !(least - usual..=most + usual).contains(&field.step(&self.origin, data));
            // A real change is believed once the number goes on from there; and any number may come to rest at 0.
            let is_real =
                || (1..leap / 2).contains(&field.step(latest, data).abs()) || field.step(&[0; 8], data) == 0;
            (has_leapt && !is_real()).then(|| (field, leap >> leap.trailing_zeros()))
        });
        leaps.zip(1u8..).map(|((field, intricacy), count)| Finding {
            score: f32::max(intricacy as f32 / INTRICATE, f32::from(count) / MANY),
            field: Some(field),
            what: "far out of range",
            is_sure: true,
        })
    }

    /// Go on from the `last` payload.
    pub fn follow(&self, Past { courses, ranges }: &mut Past, last: &Data, data: &Data) {
        let moving = courses.iter().filter(|course| course.is_moving()).count();
        for ((number, course), range) in self.numbers.iter().zip(courses).zip(ranges) {
            let value = number.field.step(&self.origin, data);
            *range = widened(*range, value as i32);
            let Some(habit) = &number.habit else { continue };
            let step = number.field.step(last, data).unsigned_abs() as u32;
            habit.follow(course, value, step, moving > usize::from(course.is_moving()));
        }
    }

    /// How near each number is to breaking its habits.
    pub fn spells(&self, past: &Past) -> impl Iterator<Item = Finding> {
        self.numbers.iter().zip(&past.courses).flat_map(|(number, course)| {
            let spells = number.habit.iter().flat_map(|habit| habit.spells(course));
            spells.map(|(score, what, is_sure)| Finding { score, field: Some(number.field), what, is_sure })
        })
    }

    /// The fields that change.
    pub fn describe(&self) -> String {
        let changing = self.numbers.iter().filter(|number| number.greatest_step > 0);
        let fields = Vec::from_iter(changing.map(|number| number.field.to_string()));
        if fields.is_empty() { "constant".into() } else { format!("with numbers in {}", fields.join(", ")) }
    }
}

impl Number {
    fn learn(field: Field, origin: &Data, runs: &[Vec<Data>], is_well_known: bool) -> Self {
        let values = runs.iter().flatten().map(|data| field.step(origin, data) as i32);
        let range = values.fold([0, 0], widened);
        let pairs = runs.iter().flat_map(|run| run.windows(2));
        let steps = pairs.map(|pair| field.step(&pair[0], &pair[1]).unsigned_abs() as u32);
        let greatest_step = steps.clone().max().unwrap_or(0);
        let habit = Habit::of(range[1].abs_diff(range[0]).into(), steps).filter(|_| is_well_known);
        Self { field, range, greatest_step, habit }
    }
}

fn widened([least, most]: [i32; 2], value: i32) -> [i32; 2] {
    [value.min(least), value.max(most)]
}
