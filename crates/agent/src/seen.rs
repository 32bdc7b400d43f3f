//! What the model has seen of each file, so that it overwrites nothing blindly.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::path::{Path, PathBuf};

const MOST_FILES: usize = 2000;
/// The newest files' text is kept, to show what has changed since. The others keep only their hash.
const MOST_KEPT_BYTES: usize = 2 << 20;

#[derive(Default)]
pub(crate) struct Seen {
    /// Newest first.
    files: VecDeque<Sight>,
    /// Read in this step. The model wrote the step's other calls before it saw these.
    pending: Vec<Sight>,
    /// Hashes of recent edits, each with the text that it left.
    last_edits: VecDeque<u64>,
}

struct Sight {
    path: PathBuf,
    hash: u64,
    text: Option<String>,
    /// For each line, whether it was shown in full.
    lines: Vec<bool>,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Familiarity {
    Whole,
    Unread,
    /// This line, counted from 1, is the first that was not shown in full.
    Partial(usize),
    /// The file has changed since. Holds the text as it was then, if that is still kept.
    Stale(Option<String>),
}

impl Seen {
    /// `shown` are the lines, counted from 0, that a read showed in full.
    pub(crate) fn read(&mut self, path: &Path, text: &str, shown: &[Range<usize>]) {
        let mut sight = Sight::of(path, text, false);
        shown.iter().for_each(|range| sight.lines[range.clone()].fill(true));
        self.pending.push(sight);
    }

    /// The results of the step's reads have gone to the model.
    pub(crate) fn end_step(&mut self) {
        std::mem::take(&mut self.pending).into_iter().for_each(|sight| self.add(sight));
    }

    /// The model's own change keeps a file as familiar as it was. `before` is `None` if the model wrote all of it.
    pub(crate) fn changed(&mut self, path: &Path, before: Option<&str>, after: &str) {
        let was_whole =
            |sight: &Sight| sight.path == path && Some(sight.hash) == before.map(hash) && !sight.lines.contains(&false);
        if let Some(sight) = self.pending.iter_mut().find(|sight| was_whole(sight)) {
            *sight = Sight::of(path, after, true);
        }
        match before.map(|before| self.familiarity(path, before)) {
            None | Some(Familiarity::Whole) => {
                self.pending.retain(|sight| sight.path != path);
                self.add(Sight::of(path, after, true));
            }
            Some(Familiarity::Partial(_)) => self.add(Sight::of(path, after, false)),
            Some(Familiarity::Unread | Familiarity::Stale(_)) => {}
        }
    }

    pub(crate) fn familiarity(&self, path: &Path, text: &str) -> Familiarity {
        match self.files.iter().find(|sight| sight.path == path) {
            None if text.is_empty() => Familiarity::Whole,
            None => Familiarity::Unread,
            Some(sight) if sight.hash != hash(text) => Familiarity::Stale(sight.text.clone()),
            Some(sight) => sight
                .lines
                .iter()
                .position(|seen| !seen)
                .map_or(Familiarity::Whole, |line| Familiarity::Partial(line + 1)),
        }
    }

    /// Notes that `edit`, a hash of its arguments, has left `text`.
    pub(crate) fn edited(&mut self, edit: u64, text: &str) {
        self.last_edits.push_front(hash((edit, text)));
        self.last_edits.truncate(MOST_FILES);
    }

    /// Whether `text` is what this very edit left. The text alone cannot show that for a deletion.
    pub(crate) fn is_result_of(&self, edit: u64, text: &str) -> bool {
        self.last_edits.contains(&hash((edit, text)))
    }

    fn add(&mut self, mut sight: Sight) {
        let earlier = self
            .files
            .iter()
            .position(|earlier| earlier.path == sight.path)
            .and_then(|position| self.files.remove(position));
        if let Some(earlier) = earlier.filter(|earlier| earlier.hash == sight.hash) {
            sight.lines.iter_mut().zip(earlier.lines).for_each(|(now, before)| *now |= before);
        }
        self.files.push_front(sight);
        self.files.truncate(MOST_FILES);
        let mut kept = 0;
        for sight in &mut self.files {
            kept += sight.text.as_ref().map_or(0, String::len);
            sight.text.take_if(|_| kept > MOST_KEPT_BYTES);
        }
    }
}

impl Sight {
    fn of(path: &Path, text: &str, is_whole: bool) -> Self {
        let kept = (text.len() <= MOST_KEPT_BYTES).then(|| text.into());
        Self { path: path.into(), hash: hash(text), text: kept, lines: vec![is_whole; text.lines().count()] }
    }
}

pub(crate) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
