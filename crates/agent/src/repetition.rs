//! Notices a model that goes round in circles: the same calls, with the same results.

use std::collections::VecDeque;

const REMEMBERED_STEPS: usize = 6;
const STALE_STEPS_TO_WARN: u32 = 2;
const STALE_STEPS_TO_STOP: u32 = 5;

#[derive(Debug, Default)]
pub(crate) struct Repetition {
    recent: VecDeque<u64>,
    /// How many steps in a row have brought nothing new.
    stale: u32,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Progress {
    Moving,
    Circling,
    Stuck,
}

impl Repetition {
    /// `step` is a hash of a step's calls and their results.
    pub(crate) fn observe(&mut self, step: u64) -> Progress {
        self.stale = if self.recent.contains(&step) { self.stale + 1 } else { 0 };
        self.recent.push_front(step);
        self.recent.truncate(REMEMBERED_STEPS);
        match self.stale {
            STALE_STEPS_TO_WARN => Progress::Circling,
            STALE_STEPS_TO_STOP.. => Progress::Stuck,
            _ => Progress::Moving,
        }
    }
}
