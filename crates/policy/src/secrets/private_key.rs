//! Finds the lines of a private key's body, through whatever quotes, indents or numbers them.

use std::ops::Range;

use memchr::{memchr2_iter, memmem};

use super::words::looks_random;
use super::{Found, leading, part};

/// How many lines of something else may stand before or in a body: headers, or a note that lines were left out.
const MOST_STRAY_LINES: usize = 5;

pub fn find(text: &str, found: &mut Vec<Found>) {
    let mut markers = memmem::find_iter(text.as_bytes(), "PRIVATE KEY").filter_map(|at| marker(text, at)).peekable();
    let mut previous_end = 0;
    while let Some(marker) = markers.next() {
        let mut body = |range: Range<usize>, walk: fn(&[Line]) -> &[Line]| {
            let lines = lines(text, range.start..range.end.max(range.start), marker.is_added);
            secrets(text, walk(&lines), found);
        };
        // Each half is looked for from its own marker, because the other may have been cut off.
        if marker.is_begin {
            body(marker.range.end..markers.peek().map_or(text.len(), |next| next.range.start), |lines| {
                &lines[..reach(lines.iter())]
            });
        } else {
            body(previous_end..marker.range.start, |lines| &lines[lines.len() - reach(lines.iter().rev())..]);
        }
        previous_end = marker.range.end;
    }
}

struct Marker {
    range: Range<usize>,
    is_begin: bool,
    /// Whether a diff's `+` stands before it, and so before each line of the body, where it looks like base64.
    is_added: bool,
}

/// The BEGIN or END line whose `PRIVATE KEY` is at `at`.
fn marker(text: &str, at: usize) -> Option<Marker> {
    let bytes = text.as_bytes();
    let is_capital = |byte: u8| byte.is_ascii_uppercase() || matches!(byte, b' ' | b'2');
    let words = at - bytes[..at].iter().rev().take(32).take_while(|&&byte| is_capital(byte)).count();
    let title = bytes[words..at].trim_ascii_start();
    let is_begin = title.starts_with(b"BEGIN ");
    if !(is_begin || title.starts_with(b"END ")) || !bytes[..words].ends_with(b"---") {
        return None;
    }
    let start = words - bytes[..words].iter().rev().take_while(|&&byte| byte == b'-').count();
    let end = at + leading(&bytes[at..], is_capital);
    let end = end + leading(&bytes[end..], |byte| byte == b'-');
    Some(Marker { range: start..end, is_begin, is_added: bytes[..start].ends_with(b"+") })
}

struct Line {
    /// The stretches that can only be base64. There are several if the line breaks have become spaces.
    long: Vec<Range<usize>>,
    /// A last stretch that is too short to tell. The body's last line is one.
    short: Option<Range<usize>>,
}

/// How many lines, counted from a marker, can belong to its key.
fn reach<'l>(lines: impl Iterator<Item = &'l Line>) -> usize {
    let mut strays = 0;
    let near = lines.take_while(|line| {
        strays = if line.long.is_empty() { strays + 1 } else { 0 };
        strays <= MOST_STRAY_LINES
    });
    near.count()
}

fn secrets(text: &str, lines: &[Line], found: &mut Vec<Found>) {
    let mut push = |range: &Range<usize>| {
        found.push(Found { range: range.clone(), label: "private-key", is_distinctive: range.len() >= 12 });
    };
    for (index, line) in lines.iter().enumerate() {
        line.long.iter().for_each(&mut push);
        let Some(short) = &line.short else { continue };
        let follows_body = !line.long.is_empty() || index.checked_sub(1).is_some_and(|up| !lines[up].long.is_empty());
        let is_padded = part(text, short.clone()).ends_with('=') && short.len() % 4 == 0;
        // What stands before END on its own line, or PGP's checksum, may still follow.
        let is_last = lines[index + 1..].iter().take(3).filter(|line| line.short.is_none()).count() + index + 1
            == lines.len()
            && lines.len() - index <= 3;
        let is_alone = index == 0 && is_padded && is_last;
        if is_alone || follows_body && (is_padded || is_last) {
            push(short);
        }
    }
}

/// Splits at line breaks, real or escaped, and leaves out lines that hold only punctuation.
fn lines(text: &str, range: Range<usize>, is_added: bool) -> Vec<Line> {
    let bytes = &text.as_bytes()[..range.end];
    let breaks = memchr2_iter(b'\n', b'\\', &bytes[range.clone()]).filter_map(|at| match bytes[range.start + at..] {
        [b'\n', ..] => Some((range.start + at, 1)),
        [b'\\', b'n' | b'r', ..] => Some((range.start + at, 2)),
        _ => None,
    });
    let (mut lines, mut start) = (Vec::new(), range.start);
    for (end, width) in breaks.chain([(range.end, 0)]) {
        if bytes[start..end].iter().any(u8::is_ascii_alphanumeric) {
            lines.push(line(&bytes[..end], start, is_added));
        }
        start = end + width;
    }
    lines
}

/// Reads from `at` to the end of `bytes`.
fn line(bytes: &[u8], mut at: usize, is_added: bool) -> Line {
    let is_base64 = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/');
    let mut line = Line { long: Vec::new(), short: None };
    while at < bytes.len() {
        let mut start = at + leading(&bytes[at..], |byte| !is_base64(byte));
        at = start + leading(&bytes[start..], is_base64);
        // Some JSON writers escape slashes.
        while bytes[at..].starts_with(b"\\/") {
            at += 1 + leading(&bytes[at + 1..], is_base64);
        }
        at += leading(&bytes[at..], |byte| byte == b'=');
        if !bytes[start..at].iter().any(u8::is_ascii_alphanumeric) {
            continue;
        }
        // Bodies are 64, 70 or 76 characters wide.
        if bytes[start] == b'+' && (is_added || (at - start) % 4 == 1 || at - start == 71) {
            start += 1;
        }
        let stretch = &bytes[start..at];
        let has_both_cases = stretch.iter().any(u8::is_ascii_uppercase) && stretch.iter().any(u8::is_ascii_lowercase);
        // A path or a line number.
        let is_prefix = matches!(bytes[at..], [b':' | b'|' | b'_' | b'(', ..] | [b'.' | b'-', b'0'..=b'z', ..]);
        line.short = None;
        if is_prefix {
            continue;
        }
        if has_both_cases && (stretch.len() >= 60 || stretch.len() >= 24 && looks_random(stretch)) {
            line.long.push(start..at);
        } else if !stretch.iter().all(u8::is_ascii_digit) {
            line.short = Some(start..at);
        }
    }
    line
}
