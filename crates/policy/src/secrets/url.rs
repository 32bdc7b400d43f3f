//! Finds the passwords in URLs.

use std::ops::Range;

use memchr::memmem;

use super::search::SHORTEST;
use super::words::{is_stand_in, is_template};
use super::{Found, leading, part};

pub fn find(text: &str, found: &mut Vec<Found>) {
    for range in memmem::find_iter(text.as_bytes(), "://").filter_map(|at| password(text, at + "://".len())) {
        // A password that is an ordinary word would be masked in ordinary text.
        let password = part(text, range.clone());
        let is_word = password.len() < 12 && password.bytes().all(|byte| byte.is_ascii_lowercase());
        let is_distinctive = password.len() >= SHORTEST && !is_word;
        found.push(Found { range, label: "url-password", is_distinctive });
    }
}

/// `start` is where the user's name would begin.
fn password(text: &str, start: usize) -> Option<Range<usize>> {
    let length = leading(&text.as_bytes()[start..], |byte| byte > b' ' && !b"/\"'`<>\\".contains(&byte));
    let (credentials, host) = part(text, start..start + length).rsplit_once('@')?;
    let (user, password) = credentials.split_once(':')?;
    // As in `host:80?to=me@example.org`.
    let after_digits = password.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_port = after_digits.len() < password.len() && after_digits.starts_with(['?', ',', ';', ')', '|']);
    let is_secret = !(is_port
        || (host.is_empty() && !matches!(text.as_bytes().get(start + length), Some(b'/' | b'<')))
        || user.contains(['[', '?', '#'])
        || user.contains("${") && !user.contains('}')
        || password == user
        || password.len() < 3
        || is_template(password)
        || is_stand_in(password));
    is_secret.then(|| start + user.len() + 1..start + credentials.len())
}
