//! Matches old text whose indentation is off by the same amount on every line, and shifts the new text likewise.

use super::{Splice, slice};

/// What the file's lines have in front, compared with the old text's.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Shift<'a> {
    More(&'a str),
    Less(&'a str),
}

/// The splice for an exact match. One indented line also matches inside a deeper indentation, which is a shift.
pub(super) fn exact(text: &str, start: usize, old: &str, new: &str) -> Splice {
    let end = start + old.len();
    let before = slice(text, 0..start);
    let outside = before.trim_end_matches([' ', '\t']);
    let is_one_indented_line = !indentation(old).is_empty() && !old.trim().is_empty() && old.lines().count() == 1;
    let starts_mid_indentation = outside.len() < start && (outside.is_empty() || outside.ends_with('\n'));
    if is_one_indented_line && starts_mid_indentation {
        let shift = Shift::More(slice(text, outside.len()..start));
        return Splice { range: outside.len()..end, new: shift.apply(new), is_shifted: true };
    }
    Splice { range: start..end, new: Some(new.into()), is_shifted: false }
}

/// Every run of whole lines that is `old` under one shift.
pub(super) fn shifted(text: &str, old: &str, new: &str) -> Vec<Splice> {
    let wanted: Vec<_> = old.lines().collect();
    if old.trim().is_empty() {
        return Vec::new();
    }
    let mut offset = 0;
    let positioned = text.split_inclusive('\n').map(|line| {
        offset += line.len();
        (offset - line.len(), line.strip_suffix('\n').unwrap_or(line))
    });
    let lines: Vec<_> = positioned.collect();
    let splices = lines.windows(wanted.len()).filter_map(|window| {
        let shift = common_shift(window.iter().map(|(_, line)| *line).zip(wanted.iter().copied()))?;
        let ((start, _), (last_start, last)) = (window.first()?, window.last()?);
        let (end, new) = match last_start + last.len() {
            // The old text ends in a newline that the file's last line lacks, and the file stays that way.
            end if old.ends_with('\n') && end == text.len() => (end, new.strip_suffix('\n').unwrap_or(new)),
            end => (end + usize::from(old.ends_with('\n')), new),
        };
        Some(Splice { range: *start..end, new: shift.apply(new), is_shifted: shift != Shift::More("") })
    });
    splices.collect()
}

fn common_shift<'a>(pairs: impl Iterator<Item = (&'a str, &'a str)>) -> Option<Shift<'a>> {
    let mut common = None;
    for (found, wanted) in pairs.filter(|(found, wanted)| !(found.trim().is_empty() && wanted.trim().is_empty())) {
        let more = found.strip_suffix(wanted).map(Shift::More);
        let shift @ (Shift::More(prefix) | Shift::Less(prefix)) =
            more.or_else(|| wanted.strip_suffix(found).map(Shift::Less))?;
        if indentation(prefix) != prefix || *common.get_or_insert(shift) != shift {
            return None;
        }
    }
    common
}

impl Shift<'_> {
    fn apply(self, text: &str) -> Option<String> {
        let shift_line = |line: &str| match self {
            _ if line.trim().is_empty() => Some(line.to_owned()),
            Self::More(prefix) => Some(format!("{prefix}{line}")),
            Self::Less(prefix) => line.strip_prefix(prefix).map(str::to_owned),
        };
        text.split_inclusive('\n').map(shift_line).collect()
    }
}

fn indentation(line: &str) -> &str {
    slice(line, 0..line.len() - line.trim_start_matches([' ', '\t']).len())
}
