//! Reads the settings of an env file, and judges which of them are secret.

use std::ops::Range;
use std::path::Path;

use super::search::SHORTEST;
use super::words::{DESCRIBING, STRONG, WEAK, is_stand_in, is_template, looks_random};
use super::{Found, part, url};

pub fn is_env_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let is_pattern = |word| matches!(word, "example" | "sample" | "template" | "tmpl" | "dist");
    let is_code = [".js", ".mjs", ".cjs", ".ts", ".py", ".rs", ".md"].iter().any(|ending| name.ends_with(ending));
    let starts_so = name.strip_prefix(".envrc").or(name.strip_prefix(".env"));
    let is_named_so = starts_so.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '-', '_', '~']))
        || name.ends_with(".env")
        || name.contains(".env.")
        || matches!(name.as_str(), ".flaskenv" | ".dev.vars");
    is_named_so && !is_code && !name.split(['.', '-', '_']).any(is_pattern)
}

pub struct Setting<'t> {
    name: &'t str,
    /// Without its quotes.
    value: Range<usize>,
}

/// Each line is read on its own, so that neither a stray quote nor a view that starts midway hides a setting. One that
/// is commented out counts too.
pub fn settings(text: &str) -> Vec<Setting<'_>> {
    let mut end = 0;
    let settings = text.split_inclusive('\n').filter_map(|line| {
        end += line.len();
        let (before, after) = line.split_once('=')?;
        let mut words = before.trim_end().rsplit(|c: char| !c.is_ascii_alphanumeric() && !"_.-".contains(c));
        let name = words.next()?.trim_start_matches('-');
        let is_prose = name.contains(char::is_lowercase)
            && before.contains('#')
            && words.any(|word| word != "export" && word.contains(char::is_alphabetic));
        let start = end - after.trim_start_matches([' ', '\t']).len();
        (!name.is_empty() && !is_prose).then(|| Setting { name, value: value(text, start..end) })
    });
    settings.collect()
}

/// The name of the setting whose value holds `range`.
pub fn name_around<'t>(settings: &[Setting<'t>], range: &Range<usize>) -> Option<&'t str> {
    let before = &settings[..settings.partition_point(|setting| setting.value.start <= range.start)];
    // A padded line of base64 inside a value reads as a setting of its own.
    before.iter().rev().take(4).find(|setting| range.end <= setting.value.end).map(|setting| setting.name)
}

/// The value as a program would print it, if that differs from how it is written.
pub fn unescaped(value: &str) -> Option<String> {
    let escapes = [("\\\"", "\""), ("\\'", "'"), ("\\$", "$"), ("\\\\", "\\")];
    let replace = || escapes.iter().fold(value.to_owned(), |value, (escape, plain)| value.replace(escape, plain));
    value.contains('\\').then(replace).filter(|plain| plain != value)
}

/// `rest` is what follows the `=` on its line.
fn value(text: &str, rest: Range<usize>) -> Range<usize> {
    quoted(text.as_bytes(), rest.clone()).unwrap_or_else(|| {
        let line = part(text, rest.clone());
        let comment = [" #", "\t#"].iter().filter_map(|mark| line.find(mark)).min();
        let is_comment = line.starts_with("# ");
        let length = if is_comment { 0 } else { part(line, 0..comment.unwrap_or(line.len())).trim_end().len() };
        let unclosed_quote = usize::from(length > 0 && line.starts_with(['"', '\'']));
        rest.start + unclosed_quote..rest.start + length
    })
}

fn quoted(bytes: &[u8], rest: Range<usize>) -> Option<Range<usize>> {
    let quote = *bytes[rest.clone()].first().filter(|byte| b"\"'`".contains(byte))?;
    let mut at = rest.start + 1;
    while *bytes.get(at)? != quote {
        at += if bytes[at] == b'\\' && quote == b'"' { 2 } else { 1 };
    }
    // Otherwise this quote opens a later value, or the value goes on after it.
    let closes = bytes.get(at + 1).is_none_or(|next| next.is_ascii_whitespace() || b"#;,".contains(next));
    closes.then_some(rest.start + 1..at)
}

impl<'t> Setting<'t> {
    /// One for each line of the value, if it is secret as a whole.
    pub fn secrets(&self, text: &str) -> Vec<Found<'t>> {
        let value = part(text, self.value.clone());
        if !is_secret(self.name, value) {
            return Vec::new();
        }
        let mut end = self.value.start;
        let lines = value.split_inclusive('\n').filter_map(|line| {
            end += line.len();
            let (start, line) = (end - line.trim_start().len(), line.trim());
            let is_distinctive = line.chars().count() >= SHORTEST && !is_stand_in(line);
            let found = Found { range: start..start + line.len(), label: self.name, is_distinctive };
            line.contains(|c: char| !c.is_ascii() || !"{}[],".contains(c)).then_some(found)
        });
        lines.collect()
    }
}

fn is_secret(name: &str, value: &str) -> bool {
    // Of a private key only the body is masked, as anywhere else.
    if value.chars().count() < SHORTEST || is_template(value) || value.contains("PRIVATE KEY-") {
        return false;
    }
    let name = name.to_ascii_lowercase();
    let mut words = name.rsplit(['_', '.', '-']).map(|word| word.trim_end_matches(|c: char| c.is_ascii_digit()));
    let last = words.find(|word| !word.is_empty()).unwrap_or_default();
    if DESCRIBING.contains(&last) || is_path(value) {
        return false;
    }
    if let Some((scheme, rest)) = value.split_once("://")
        && scheme.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+:-".contains(&byte))
    {
        // So too of a URL with a password. Any other is secret if it carries a token, as a webhook's does.
        let mut passwords = Vec::new();
        url::find(value, &mut passwords);
        let is_token = |piece: &str| piece.len() >= 20 && !piece.contains('.') && looks_random(piece.as_bytes());
        let may_be_hex =
            ["webhook", "dsn", "secret", "key=", "token="].iter().any(|w| name.contains(w) || rest.contains(w));
        let mut pieces = rest.split(['/', '?', '&', '=', '@']);
        return passwords.is_empty() && pieces.any(|piece| is_generated(piece) || may_be_hex && is_token(piece));
    }
    let is_mixed = value.contains(|c: char| c.is_ascii_digit()) && value.contains(char::is_alphabetic);
    STRONG.iter().any(|word| name.contains(word))
        || WEAK.contains(&last)
        || is_mixed && words.any(|word| WEAK.contains(&word))
        || is_generated(value)
}

/// Hashes and UUIDs have letters of one case, and so are not.
fn is_generated(value: &str) -> bool {
    let bytes = value.as_bytes();
    bytes.len() >= 20
        && bytes.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+/=_-".contains(byte))
        && [u8::is_ascii_lowercase, u8::is_ascii_uppercase, u8::is_ascii_digit].iter().all(|is| bytes.iter().any(is))
        && looks_random(bytes)
}

fn is_path(value: &str) -> bool {
    let is_plain = value.chars().all(|c| c.is_alphanumeric() || "/\\._-~: ".contains(c));
    let is_rooted =
        ["/", "./", "../", "~/"].iter().any(|root| value.starts_with(root)) || value.get(1..3) == Some(":\\");
    let is_file = [".json", ".pem", ".key", ".p12", ".txt"].iter().any(|ending| value.ends_with(ending));
    // Base64 can start with a slash too.
    is_plain && (is_file || is_rooted && !is_generated(value))
}
