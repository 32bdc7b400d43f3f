//! Loads `AGENTS.md` and `CLAUDE.md`: the user's, then the project's from its root down to the working folder.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use skiff_policy::Places;
use skiff_protocol::{Problem, text};
use skiff_workspace::{encoding, endings, file, paths};

const FILE_BYTES: usize = 32 << 10;
const TOTAL_BYTES: usize = 96 << 10;
const MOST_IMPORT_HOPS: u8 = 4;

#[derive(Debug, Clone)]
pub struct Sources {
    /// The folders that hold the user's own instruction files.
    pub user_folders: Vec<PathBuf>,
    /// Whether the project's files may import or link to files outside it.
    pub trusts_project: bool,
}

impl Sources {
    /// The files' text as it goes into the prompt, and what the user should know about any that were left out.
    pub(crate) fn load(&self, places: &Places) -> (String, Vec<Problem>) {
        let mut loader = Loader {
            places,
            is_confined: false,
            paths: HashSet::new(),
            texts: HashSet::new(),
            text: String::new(),
            warnings: Vec::new(),
        };
        self.user_folders.iter().for_each(|folder| loader.folder(folder));
        loader.is_confined = !self.trusts_project;
        let folders: Vec<_> =
            places.folder.ancestors().take_while(|folder| folder.starts_with(&places.project)).collect();
        folders.into_iter().rev().for_each(|folder| loader.folder(folder));
        (loader.text, loader.warnings)
    }
}

struct Loader<'a> {
    places: &'a Places,
    is_confined: bool,
    /// One of the two names is often a link to the other, or a copy of it.
    paths: HashSet<PathBuf>,
    texts: HashSet<String>,
    text: String,
    warnings: Vec<Problem>,
}

impl Loader<'_> {
    fn folder(&mut self, folder: &Path) {
        let agents = if folder.join("AGENTS.override.md").is_file() { "AGENTS.override.md" } else { "AGENTS.md" };
        for name in [agents, "CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"] {
            self.file(&folder.join(name), MOST_IMPORT_HOPS);
        }
    }

    fn file(&mut self, path: &Path, hops: u8) {
        let Some(real) = path.canonicalize().ok().filter(|real| real.is_file() && self.paths.insert(real.clone()))
        else {
            return;
        };
        let name = paths::shown(&paths::tidy(path), &self.places.folder);
        // Otherwise a repository could have any of the user's files sent to the provider.
        if self.is_confined && !real.starts_with(&self.places.project) {
            let problem = Problem::new(format!("{name} was not loaded, since it leads outside the project"));
            return self.warnings.push(problem.hint("run with --trust to load it"));
        }
        let content = match file::load(&real).map(|bytes| encoding::decode(&bytes.unwrap_or_default())) {
            Ok(Some((content, _))) => without_comments(&endings::plain(&content)),
            Ok(None) => {
                return self.warnings.push(Problem::new(format!("{name} was not loaded, since it is not text")));
            }
            Err(error) => return self.warnings.push(Problem::new(format!("{name} was not loaded: {error}"))),
        };
        if content.is_empty() || !self.texts.insert(content.clone()) {
            return;
        }
        let room = FILE_BYTES.min(TOTAL_BYTES.saturating_sub(self.text.len()));
        self.text += &format!("\n\nInstructions from {name}:\n{}", text::head(&content, room));
        if content.len() > room {
            self.text += "\n[Cut here. Read the file for the rest.]";
            let problem = Problem::new(format!("only the first {room} bytes of {name} were loaded"));
            self.warnings.push(problem.hint("move details into files that the model can read when it needs them"));
        }
        for import in imports(&content).filter(|_| hops > 0 && room > 0) {
            self.file(&paths::absolute(import, real.parent().unwrap_or(&real), self.places.home.as_deref()), hops - 1);
        }
    }
}

/// Each line, and whether it is inside a code fence.
fn fenced_lines(text: &str) -> impl Iterator<Item = (&str, bool)> {
    text.lines().scan(false, |is_fenced, line| {
        let is_fence = line.trim_start().starts_with("```") || line.trim_start().starts_with("~~~");
        *is_fenced ^= is_fence;
        Some((line, *is_fenced || is_fence))
    })
}

/// HTML comments that start a line are notes for people.
fn without_comments(text: &str) -> String {
    let mut is_comment = false;
    let kept = fenced_lines(text).filter_map(|(line, is_fenced)| {
        is_comment |= !is_fenced && line.trim_start().starts_with("<!--");
        if !is_comment {
            return Some(line);
        }
        let (_, rest) = line.split_once("-->")?;
        is_comment = false;
        Some(rest).filter(|rest| !rest.trim().is_empty())
    });
    let kept = kept.collect::<Vec<_>>().join("\n");
    // A comment that never ends was not meant as one.
    if is_comment { text } else { &kept }.trim().into()
}

/// The `@path` words outside code.
fn imports(text: &str) -> impl Iterator<Item = &str> {
    let prose = fenced_lines(text).filter(|(_, is_fenced)| !is_fenced).flat_map(|(line, _)| line.split('`').step_by(2));
    let paths = prose.flat_map(str::split_whitespace).filter_map(|word| word.strip_prefix('@'));
    paths.map(|path| path.trim_end_matches(['.', ',', ';', ':', ')']))
}
