//! Recognises commands that change nothing.

use super::Word;
use crate::data_lines;

pub(super) fn covers(words: &[Word]) -> bool {
    let words = without_git_options(words);
    let is_git_reading_a_key = matches!(words[..], [git, config, key] if git.text == "git" && config.text == "config" && !key.expands && key.text.contains('.') && !key.text.starts_with('-'));
    is_git_reading_a_key
        || is_sed_printing_lines(&words)
        || data_lines(include_str!("../../data/read-only.txt")).any(|entry| fits(entry, &words))
}

fn fits(entry: &str, words: &[&Word]) -> bool {
    let (start, forbidden) = entry.split_once(" ! ").unwrap_or((entry, ""));
    let (start, takes_operands) = start.strip_suffix(" =").map_or((start, true), |start| (start, false));
    let mut words = words.iter();
    if !start.split(' ').all(|expected| words.next().and_then(|word| word.literal()) == Some(expected)) {
        return false;
    }
    let is_harmless = |word: &&Word| {
        let could_be_any_option = word.expands || word.known.is_some() && !word.known_start().starts_with(|c| c != '-');
        !could_be_any_option
            && (takes_operands || word.text.starts_with(['-', '+']))
            && !forbidden.split_whitespace().any(|option| is_option(&word.text, option))
    };
    (takes_operands && forbidden.is_empty()) || words.all(is_harmless)
}

/// Long options can be shortened, and short ones run together.
pub(crate) fn is_option(word: &str, option: &str) -> bool {
    let name = word.split('=').next().unwrap_or(word);
    match (option.strip_prefix('-'), name.strip_prefix('-')) {
        (Some(letter), Some(letters)) if letter.len() == 1 => !letters.starts_with('-') && letters.contains(letter),
        _ if option.starts_with("--") => name.len() > 2 && option.starts_with(name),
        _ => name == option,
    }
}

fn without_git_options(words: &[Word]) -> Vec<&Word> {
    let mut words: Vec<_> = words.iter().collect();
    while words.first().is_some_and(|word| word.text == "git") {
        match words.get(1).and_then(|word| word.literal()) {
            Some("--no-pager" | "-P") => drop(words.remove(1)),
            Some("-C") if words.get(2).is_some_and(|folder| folder.literal().is_some()) => drop(words.drain(1..3)),
            _ => break,
        }
    }
    words
}

/// `sed -n 10,20p FILE`, which models use to read. Any other script could write or run something.
fn is_sed_printing_lines(words: &[&Word]) -> bool {
    let Some(words) = words.iter().map(|word| word.literal()).collect::<Option<Vec<_>>>() else { return false };
    let ["sed", "-n", script, files @ ..] = &words[..] else { return false };
    script.chars().all(|c| c.is_ascii_digit() || ",$p;".contains(c)) && files.iter().all(|file| !file.starts_with('-'))
}
