//! Bounds on an expansion, since xacro is a programming language and a file may never end.

use std::time::{Duration, Instant};

use crate::{Expander, MAX_BYTES, Result};

/// How deep elements, macros, includes and expressions may nest together. Python gives up at about the same.
const MAX_DEPTH: usize = 1000;
/// Enough for that depth, also in a build that is not optimised.
pub(crate) const STACK_BYTES: usize = 64 << 20;
/// How deep one file's elements, one expression or one value may nest.
pub(crate) const MAX_NESTING: usize = 64;

/// The bytes that may be read and made in all. Each step counts as some, so this ends most runaways.
const MAX_SPENT: usize = 128 << 20;
const STEP_BYTES: usize = 64;
/// This ends the rest, such as endless comparisons of large values. Real descriptions take milliseconds.
const MAX_TIME: Duration = Duration::from_secs(10);

pub(crate) struct Budget {
    depth: usize,
    spent: usize,
    start: Instant,
}

impl Budget {
    pub fn new() -> Self {
        Self { depth: 0, spent: 0, start: Instant::now() }
    }

    /// Accounts for one step, which made so many `bytes`.
    pub fn spend(&mut self, bytes: usize) -> Result<()> {
        self.spent += STEP_BYTES + bytes;
        if self.spent > MAX_SPENT || self.start.elapsed() > MAX_TIME {
            return Err("the expansion takes too long; look for a macro that multiplies without end".into());
        }
        Ok(())
    }
}

impl Expander<'_> {
    /// Takes a step that may lead to others.
    pub(crate) fn nested<T>(&mut self, step: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.budget.spend(0)?;
        if self.budget.depth == MAX_DEPTH {
            return Err(format!(
                "the expansion nests over {MAX_DEPTH} deep; look for a macro or file that uses itself"
            )
            .into());
        }
        self.budget.depth += 1;
        let result = step(self);
        self.budget.depth -= 1;
        result
    }
}

/// Passes the size of a text or value, best before it is made.
pub(crate) fn fits(bytes: usize) -> Result<()> {
    if bytes > MAX_BYTES {
        Err(format!("the result is larger than {} MiB", MAX_BYTES >> 20).into())
    } else {
        Ok(())
    }
}

/// Passes the depth of an element, an expression or a value.
pub(crate) fn shallow(depth: usize) -> Result<()> {
    if depth > MAX_NESTING { Err(format!("it nests over {MAX_NESTING} deep").into()) } else { Ok(()) }
}
