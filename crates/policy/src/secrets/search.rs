//! Finds many known values in one pass. Unlike an automaton, it takes a new value without being built again.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

pub const SHORTEST: usize = 8;

/// These two bound the work for one byte of text, however the values and the text were chosen.
const MOST_ON_ONE_ANCHOR: usize = 8;
const LONGEST: usize = 16 << 10;

/// Each value hangs on an anchor: eight of its bytes, which as few others as possible hang on.
#[derive(Default)]
pub struct Search {
    /// The values, each with the offset of its anchor.
    by_anchor: BTreeMap<u64, Vec<(usize, Arc<str>)>>,
    sieve: Option<Sieve>,
}

impl Search {
    pub fn add(&mut self, value: &Arc<str>) {
        // From the end, because values start alike, and with what is common in other text.
        let anchors = value.as_bytes().array_windows::<SHORTEST>().map(|bytes| u64::from_le_bytes(*bytes));
        let load = |anchor: &u64| self.by_anchor.get(anchor).map_or(0, Vec::len);
        let best = anchors.enumerate().rev().take(64).min_by_key(|(_, anchor)| load(anchor));
        if let Some((offset, anchor)) = best
            && load(&anchor) < MOST_ON_ONE_ANCHOR
            && value.len() <= LONGEST
        {
            self.by_anchor.entry(anchor).or_default().push((offset, value.clone()));
            // It grows with the values, because memory that is touched for the first time slows start-up.
            match &mut self.sieve {
                Some(sieve) if self.by_anchor.len() <= sieve.words.len() / 4 => sieve.add(anchor),
                _ => self.sieve = Some(Sieve::of(self.by_anchor.keys().copied())),
            }
        }
    }

    pub fn find(&self, text: &str, mut report: impl FnMut(Range<usize>)) {
        let Some(sieve) = &self.sieve else { return };
        let bytes = text.as_bytes();
        // Matches that overlap are reported as one, or a value such as `aaaaaaaa` could give one for each byte.
        let mut pending: Option<Range<usize>> = None;
        for (at, window) in bytes.array_windows::<SHORTEST>().enumerate() {
            let anchor = u64::from_le_bytes(*window);
            if !sieve.may_hold(anchor) {
                continue;
            }
            for (offset, value) in self.by_anchor.get(&anchor).into_iter().flatten() {
                let start = at.checked_sub(*offset).filter(|&start| bytes[start..].starts_with(value.as_bytes()));
                let Some(new) = start.map(|start| start..start + value.len()) else { continue };
                match &mut pending {
                    Some(old) if old.contains(&new.start) && new.end > old.end => old.end = new.end,
                    _ => pending.replace(new).into_iter().for_each(&mut report),
                }
            }
        }
        pending.into_iter().for_each(report);
    }
}

/// A bit for each hash of a key, which rules out nearly every place in a text for the price of one multiplication.
pub struct Sieve {
    words: Vec<u64>,
}

impl Sieve {
    /// Has 256 bits or more for each key.
    pub fn of(keys: impl ExactSizeIterator<Item = u64>) -> Self {
        let mut sieve = Self { words: vec![0; (keys.len() * 4).next_power_of_two().max(256)] };
        keys.for_each(|key| sieve.add(key));
        sieve
    }

    fn add(&mut self, key: u64) {
        let (word, bit) = self.place(key);
        self.words[word] |= bit;
    }

    pub fn may_hold(&self, key: u64) -> bool {
        let (word, bit) = self.place(key);
        self.words[word] & bit != 0
    }

    fn place(&self, key: u64) -> (usize, u64) {
        let hash = key.wrapping_mul(0x9E37_79B9_7F4A_7C15);
        ((hash >> 40) as usize & (self.words.len() - 1), 1 << (hash >> 58))
    }
}
