//! Replaces one passage of a text with another, or explains why not.
//!
//! A match is exact, or exact but for one shift of indentation that is the same on every line. Nothing is matched by
//! similarity, which damages code while reporting success.

mod indent;
mod nearest;

use std::ops::Range;

pub use nearest::nearest_lines;

/// All three texts have plain newlines.
#[derive(Debug, Clone, Copy)]
pub struct Replacement<'a> {
    pub old: &'a str,
    pub new: &'a str,
    pub all: bool,
}

#[derive(Debug, PartialEq)]
pub struct Edited {
    pub text: String,
    /// Where each replaced passage started, counted from 1.
    pub lines: Vec<usize>,
    /// The old text was indented differently from the file, and the new text was shifted to fit.
    pub is_shifted: bool,
}

#[derive(Debug, PartialEq)]
pub enum Miss {
    /// The old text stands only as a part of the new text, at this line.
    AlreadyApplied(usize),
    /// The old text stands at each of these lines.
    Ambiguous(Vec<usize>),
    /// The old text matches at this line with less indentation, which a line of the new text does not have to give.
    CannotShift(usize),
    NotFound,
    /// The old text is not there and the new text is, at this line. That may be this edit, or chance.
    OnlyNew(usize),
}

/// One place where the old text matches, and what would go there.
struct Splice {
    range: Range<usize>,
    /// `None` if the new text cannot be shifted to fit.
    new: Option<String>,
    is_shifted: bool,
}

pub fn replace(text: &str, replacement: Replacement<'_>) -> Result<Edited, Miss> {
    let Replacement { old, new, all } = replacement;
    let mut splices = find(text, old, new);
    // When the indentation is the edit, one that differs from the old text's is no slip to make up for.
    if old.lines().map(str::trim_start).eq(new.lines().map(str::trim_start)) {
        splices.retain(|splice| !splice.is_shifted);
    }
    let lines = |splices: &[Splice]| line_numbers(text, splices.iter().map(|splice| splice.range.start));
    let Some(first) = splices.first().map(|splice| splice.range.start) else {
        return Err(line_of_new(text, replacement).map_or(Miss::NotFound, Miss::OnlyNew));
    };
    if splices.iter().all(|splice| is_applied(text, splice)) {
        return Err(Miss::AlreadyApplied(line_numbers(text, [first])[0]));
    }
    if splices.len() > 1 && (!all || splices.iter().all(|splice| splice.is_shifted)) {
        return Err(Miss::Ambiguous(lines(&splices)));
    }
    splices.retain(|splice| !is_applied(text, splice));
    splices.dedup_by(|later, earlier| later.range.start < earlier.range.end);

    let (mut edited, mut copied) = (String::with_capacity(text.len() + new.len()), 0);
    for splice in &splices {
        let new =
            splice.new.as_deref().ok_or_else(|| Miss::CannotShift(line_numbers(text, [splice.range.start])[0]))?;
        edited.extend([slice(text, copied..splice.range.start), new]);
        copied = splice.range.end;
    }
    edited.push_str(slice(text, copied..text.len()));
    Ok(Edited { text: edited, lines: lines(&splices), is_shifted: splices.iter().any(|splice| splice.is_shifted) })
}

/// Where the new text stands, if that is any sign of the edit. It is none for text that stands in many places, inside a
/// longer word, or that would be there before the edit too, as the context of a deletion is.
fn line_of_new(text: &str, Replacement { old, new, all }: Replacement<'_>) -> Option<usize> {
    if new.trim().is_empty() || old.trim() != new.trim() && old.contains(new.trim()) {
        return None;
    }
    let is_in_a_word = |offset| {
        let is_letter = |c: char| c.is_alphanumeric() || c == '_';
        slice(text, 0..offset).ends_with(is_letter) && slice(text, offset..text.len()).starts_with(is_letter)
    };
    let places = find(text, new, new).into_iter().map(|splice| splice.range);
    let starts = places.filter(|range| !is_in_a_word(range.start) && !is_in_a_word(range.end)).map(|range| range.start);
    let lines = line_numbers(text, starts);
    lines.first().copied().filter(|_| all || lines.len() == 1)
}

/// Every place where `old` matches, overlapping ones included, by the strictest reading that finds any.
fn find(text: &str, old: &str, new: &str) -> Vec<Splice> {
    let exact: Vec<_> = occurrences(text, old).map(|start| indent::exact(text, start, old, new)).collect();
    if !exact.is_empty() {
        return exact;
    }
    indent::shifted(text, old, new)
}

/// Whether this match is only the old text's part of the new text, as it is after an edit that adds to a line.
fn is_applied(text: &str, splice: &Splice) -> bool {
    let Some(new) = &splice.new else { return false };
    occurrences(new, slice(text, splice.range.clone())).any(|offset| {
        let start = splice.range.start.checked_sub(offset);
        start.is_some_and(|start| text.as_bytes()[start..].starts_with(new.as_bytes()))
    })
}

fn occurrences<'a>(text: &'a str, wanted: &'a str) -> impl Iterator<Item = usize> + 'a {
    let step = wanted.chars().next().map(char::len_utf8);
    let first = step.and_then(|_| text.find(wanted));
    std::iter::successors(first, move |last| {
        let from = last + step?;
        Some(from + text.get(from..)?.find(wanted)?)
    })
}

/// The line of each offset. The offsets must be in order.
fn line_numbers(text: &str, offsets: impl IntoIterator<Item = usize>) -> Vec<usize> {
    let (mut line, mut counted) = (1, 0);
    let number = |offset| {
        line += slice(text, counted..offset).matches('\n').count();
        counted = offset;
        line
    };
    offsets.into_iter().map(number).collect()
}

/// Offsets here come from searches of `text`, so they lie between characters.
fn slice(text: &str, range: Range<usize>) -> &str {
    text.get(range).unwrap_or_default()
}

#[cfg(test)]
mod tests;
