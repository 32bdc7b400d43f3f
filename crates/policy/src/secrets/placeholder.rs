//! How a placeholder is written: `[secret:LABEL:DIGITS]`.

use std::ops::Range;

use memchr::memmem;

use super::{leading, shapes};

const OPENING: &str = "[secret:";
const LONGEST_LABEL: usize = 64;

/// A value with a known shape is named for that, so that its placeholder does not depend on where it was first met.
pub fn new(label: &str, value: &str, digits: &str) -> String {
    let label = shapes::kind_of(value).unwrap_or(if label.is_empty() { "value" } else { label });
    let safe = |byte| if is_in_label(byte) { char::from(byte) } else { '-' };
    format!("{OPENING}{}:{digits}]", label.bytes().take(LONGEST_LABEL).map(safe).collect::<String>())
}

pub fn find(text: &str) -> impl Iterator<Item = Range<usize>> {
    let bytes = text.as_bytes();
    memmem::find_iter(bytes, OPENING).filter_map(|start| Some(start..start + length(&bytes[start..])?))
}

/// `None` unless the whole text is one placeholder.
pub fn digits(text: &str) -> Option<&str> {
    let (_, digits) = text.strip_suffix(']')?.rsplit_once(':')?;
    (length(text.as_bytes()) == Some(text.len())).then_some(digits)
}

fn length(bytes: &[u8]) -> Option<usize> {
    let rest = bytes.strip_prefix(OPENING.as_bytes())?;
    let label = leading(rest, is_in_label);
    let rest = rest[label..].strip_prefix(b":")?;
    let digits = leading(rest, |byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    let rest = rest[digits..].strip_prefix(b"]")?;
    ((1..=LONGEST_LABEL).contains(&label) && matches!(digits, 8 | 16)).then_some(bytes.len() - rest.len())
}

fn is_in_label(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.')
}
