//! Tells what a person wrote from what a generator made, and knows the lists in `secret-words.txt`.

use std::sync::LazyLock;

use crate::data_lines;

pub static STRONG: LazyLock<Vec<&str>> = LazyLock::new(|| list("strong "));
pub static WEAK: LazyLock<Vec<&str>> = LazyLock::new(|| list("weak "));
pub static DESCRIBING: LazyLock<Vec<&str>> = LazyLock::new(|| list("describing "));
static STAND_INS: LazyLock<Vec<&str>> = LazyLock::new(|| list("stand-in "));

fn list(name: &str) -> Vec<&'static str> {
    let lines = data_lines(include_str!("../../data/secret-words.txt"));
    lines.filter_map(|line| line.strip_prefix(name)).flat_map(|words| words.split(' ')).collect()
}

pub fn is_stand_in(value: &str) -> bool {
    value.bytes().all(|byte| b"*xX.".contains(&byte)) || STAND_INS.iter().any(|word| word.eq_ignore_ascii_case(value))
}

/// Whether the value only says where the real one comes from: `${NAME}`, `$NAME`, `{name}`, `<name>`, `%s`.
pub fn is_template(value: &str) -> bool {
    let is_variable = |name: &str| {
        name.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_')
            || name.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_')
    };
    let brackets = [("{", '}'), ("#{", '}'), ("<", '>'), ("[", ']'), ("%", '%'), ("%(", 's')];
    brackets.iter().any(|&(opening, closing)| value.starts_with(opening) && value.ends_with(closing))
        && !value.contains('"')
        && !looks_random(value.as_bytes())
        || value.strip_prefix('$').is_some_and(|rest| rest.starts_with(['{', '(']) || is_variable(rest))
        || matches!(value.as_bytes(), [b'%', _])
}

/// Random text keeps changing between digits, small letters and capitals, where a name does so once a word.
pub fn looks_random(bytes: &[u8]) -> bool {
    let changes = bytes.array_windows().filter(|[a, b]| {
        (a.is_ascii_lowercase() && b.is_ascii_uppercase())
            || (a.is_ascii_alphanumeric() && b.is_ascii_alphanumeric() && a.is_ascii_digit() != b.is_ascii_digit())
    });
    // Without digits there are few changes, but then about half of the letters are capitals.
    let capitals = bytes.iter().filter(|byte| byte.is_ascii_uppercase()).count();
    let enough = match bytes.iter().any(u8::is_ascii_digit) {
        _ if capitals * 10 >= bytes.len() * 3 => bytes.len() / 8,
        true => bytes.len() / 5,
        false => return false,
    };
    changes.count() >= enough.max(3)
}
