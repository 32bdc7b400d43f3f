//! Finds the tokens whose shapes are listed in `secret-shapes.txt`.

use std::ops::{Range, RangeInclusive};
use std::sync::LazyLock;

use super::search::Sieve;
use super::words::looks_random;
use super::{Found, leading};
use crate::data_lines;

pub fn find(text: &str, found: &mut Vec<Found>) {
    let (table, bytes) = (&*TABLE, text.as_bytes());
    // No shape reads the same bytes twice, which keeps `sk-sk-sk-…` linear.
    let mut read_up_to = vec![0; table.shapes.len()];
    for (at, window) in bytes.array_windows().enumerate() {
        let key = key(*window);
        if !table.sieve.may_hold(key) {
            continue;
        }
        let first = table.shapes.partition_point(|shape| shape.key < key);
        let candidates = table.shapes[first..].iter().take_while(|shape| shape.key == key);
        for (shape, read_up_to) in candidates.zip(&mut read_up_to[first..]) {
            if at >= *read_up_to
                && let Some(range) = shape.token_at(bytes, at, read_up_to)
            {
                found.push(Found { range, label: shape.kind, is_distinctive: true });
            }
        }
    }
}

/// The kind of token that the whole of `value` is.
pub fn kind_of(value: &str) -> Option<&'static str> {
    let key = key(*value.as_bytes().first_chunk()?);
    let is_whole = |shape: &&Shape| shape.token_at(value.as_bytes(), 0, &mut 0) == Some(0..value.len());
    TABLE.shapes.iter().filter(|shape| shape.key == key).find(is_whole).map(|shape| shape.kind)
}

struct Table {
    /// By key, and then as in the file.
    shapes: Vec<Shape>,
    sieve: Sieve,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let mut shapes = Vec::with_capacity(128);
    for line in data_lines(SHAPES) {
        let parsed = parse(line, &mut shapes);
        debug_assert!(parsed.is_some(), "{line}");
    }
    shapes.sort_by_cached_key(|shape| shape.key);
    Table { sieve: Sieve::of(shapes.iter().map(|shape| shape.key)), shapes }
});

const SHAPES: &str = include_str!("../../data/secret-shapes.txt");

/// The first three bytes, whatever their case.
fn key(bytes: [u8; 4]) -> u64 {
    u64::from(u32::from_le_bytes(bytes) & 0x00DF_DFDF)
}

struct Shape {
    key: u64,
    kind: &'static str,
    start: &'static [u8],
    is_context: bool,
    /// A bit for each ASCII character.
    alphabet: u128,
    length: RangeInclusive<usize>,
    check: fn(&[u8]) -> bool,
}

fn parse(line: &'static str, shapes: &mut Vec<Shape>) -> Option<()> {
    const DIGITS: u128 = 0x3FF << b'0';
    const UPPER: u128 = 0x3FF_FFFF << b'A';
    let mut columns = line.split_ascii_whitespace();
    let (kind, starts) = (columns.next()?, columns.next()?);
    let alphabet = match columns.next()? {
        "upper" => DIGITS | UPPER,
        "hex" => DIGITS | 0x3F << b'a' | 0x3F << b'A',
        other => other.strip_prefix("alnum")?.bytes().fold(DIGITS | UPPER | UPPER << 32, |set, byte| set | 1 << byte),
    };
    let length = columns.next()?;
    let (least, most) = length.split_once(['-', '+']).unwrap_or((length, length));
    let length = least.parse().ok()?..=if most.is_empty() { usize::MAX } else { most.parse().ok()? };
    let check: fn(&[u8]) -> bool = match columns.next()? {
        "any" => |_| true,
        "digit" => |rest| rest.iter().any(u8::is_ascii_digit) || looks_random(rest),
        "random" => looks_random,
        "jwt" => |rest| rest.split(|&byte| byte == b'.').count() >= 3,
        _ => return None,
    };
    for start in starts.split('|').map(str::as_bytes) {
        let (&[a, b, c], is_context) = (start.first_chunk()?, start.contains(&b'~'));
        shapes.push(Shape { key: key([a, b, c, 0]), kind, start, is_context, alphabet, length: length.clone(), check });
    }
    Some(())
}

impl Shape {
    fn token_at(&self, bytes: &[u8], at: usize, read_up_to: &mut usize) -> Option<Range<usize>> {
        let from = match self.is_context {
            true => self.after_context(bytes, at)?,
            false => {
                (bytes[at..].starts_with(self.start) && ends_word(&bytes[..at])).then_some(at + self.start.len())?
            }
        };
        let mut end = from + leading(&bytes[from..], |byte| byte < 128 && self.alphabet >> byte & 1 == 1);
        *read_up_to = end;
        // Part of a longer word, or a function's name.
        if bytes.get(end).is_some_and(|&next| next.is_ascii_alphanumeric() || next == b'(') {
            return None;
        }
        while end > from && bytes[end - 1] == b'.' {
            end -= 1;
        }
        let rest = &bytes[from..end];
        let is_blanked = rest.iter().all(|byte| b"xX0_-".contains(byte));
        let is_token = self.length.contains(&rest.len()) && !is_blanked && (self.check)(rest);
        is_token.then_some(if self.is_context { from..end } else { at..end })
    }

    fn after_context(&self, bytes: &[u8], at: usize) -> Option<usize> {
        self.start.iter().try_fold(at, |at, wanted| match wanted {
            b'~' => {
                let gap = leading(&bytes[at..], |byte| b" \t\"'`=:>],\\".contains(&byte));
                (gap > 0).then_some(at + gap)
            }
            _ => bytes.get(at)?.eq_ignore_ascii_case(wanted).then_some(at + 1),
        })
    }
}

/// Whether a new word can start after these bytes. An escape such as `\n`, `%3D` or a colour ends in a letter too.
fn ends_word(before: &[u8]) -> bool {
    match before {
        [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', _, _] | [.., b'\x1b', b'[', b'm' | b'K'] => true,
        [rest @ .., b'm'] => {
            let mut before_code = rest.iter().rev().skip_while(|&&byte| byte.is_ascii_digit() || byte == b';');
            before_code.next() == Some(&b'[') && before_code.next() == Some(&b'\x1b')
        }
        [.., last] => !last.is_ascii_alphanumeric(),
        [] => true,
    }
}
