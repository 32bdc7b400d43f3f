//! Walks tree-sitter's syntax tree of a script. Wherever that grammar and bash could disagree, it gives up openly.

use std::path::{Path, PathBuf};

use tree_sitter::{Node, Parser};

use super::word::text_of;
use super::wrapper::{self, Inside};
use super::{Clarity, Command, Script, Word};

const MOST_DEPTH: usize = 100;
const MOST_FOLDERS: usize = 8;
/// After `time` or `!` the grammar takes these for the names of programs.
const KEYWORDS: &[&str] =
    &["!", "{", "}", "case", "do", "elif", "else", "for", "function", "if", "select", "then", "until", "while"];

/// The folders that the shell could be in. `None` is one that is known only when it runs.
type Folders = Vec<Option<PathBuf>>;

pub(super) fn script(text: &str, folder: &Path, home: Option<&Path>) -> Script {
    let mut walk = Walk {
        script: Script { text: text.into(), ..Script::default() },
        here: vec![Some(folder.into())],
        home,
        depth: 0,
    };
    walk.text(text);
    walk.script
}

struct Walk<'a> {
    script: Script,
    here: Folders,
    home: Option<&'a Path>,
    depth: usize,
}

impl Walk<'_> {
    fn text(&mut self, text: &str) {
        let mut parser = Parser::new();
        let tree = parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok().and_then(|()| parser.parse(text, None));
        let Some(tree) = tree else { return self.doubt(Clarity::Unparsed) };
        // The grammar ends a word at a continued line or a carriage return, and bash does not.
        let is_word_byte = |byte: u8| !byte.is_ascii_whitespace();
        let joins_lines =
            text.as_bytes().windows(4).any(|w| w[1..3] == *b"\\\n" && is_word_byte(w[0]) && is_word_byte(w[3]));
        if tree.root_node().has_error() {
            self.doubt(Clarity::Unparsed);
        } else if joins_lines || text.contains(['\r', '\x0b', '\x0c']) {
            self.doubt(Clarity::Hidden);
        }
        self.node(tree.root_node(), text, &[]);
    }

    fn doubt(&mut self, clarity: Clarity) {
        self.script.clarity = self.script.clarity.max(clarity);
    }

    /// `trailing` are words that stand after a redirect, and so belong to the last command in `node`.
    fn node(&mut self, node: Node<'_>, source: &str, trailing: &[Word]) {
        if self.depth >= MOST_DEPTH {
            return self.doubt(Clarity::Unparsed);
        }
        self.depth += 1;
        match node.kind() {
            "command" | "declaration_command" | "unset_command" => self.command(node, source, trailing),
            "redirected_statement" => self.redirected(node, source),
            "file_redirect" => self.redirect(node, source),
            "heredoc_redirect" => self.here_document(node, source),
            "list" if node.children(&mut node.walk()).any(|child| child.kind() == "&&") => {
                self.children(node, source, trailing, true)
            }
            "subshell" | "pipeline" | "command_substitution" | "process_substitution" => {
                // Inside backquotes a backslash can hide another pair, and `$((` may be arithmetic after all.
                match text_of(node, source).trim_start() {
                    raw if raw.starts_with('`') && raw.contains('\\') => self.doubt(Clarity::Hidden),
                    raw if raw.starts_with("$((") => self.doubt(Clarity::Computed),
                    _ => {}
                }
                let outside = self.here.clone();
                self.children(node, source, trailing, false);
                self.here = outside;
            }
            _ => {
                self.inspect(node, source);
                self.children(node, source, trailing, false);
            }
        }
        self.depth -= 1;
    }

    /// Unless each child runs only if the one before it succeeded, a `cd` among them may or may not have happened.
    fn children(&mut self, node: Node<'_>, source: &str, trailing: &[Word], each_succeeded: bool) {
        let children: Vec<_> = node.named_children(&mut node.walk()).collect();
        for (index, child) in children.iter().enumerate() {
            let before = (!each_succeeded).then(|| self.here.clone());
            self.node(*child, source, if index + 1 == children.len() { trailing } else { &[] });
            for folder in before.into_iter().flatten() {
                if !self.here.contains(&folder) {
                    self.here.push(folder);
                }
            }
            if self.here.len() > MOST_FOLDERS {
                self.here = vec![None];
            }
        }
    }

    /// Notes what a node does by itself, apart from its children.
    fn inspect(&mut self, node: Node<'_>, source: &str) {
        let raw = text_of(node, source);
        let is_for_a_command = || node.parent().is_some_and(|parent| parent.kind().ends_with("command"));
        match node.kind() {
            "variable_assignment" if !is_for_a_command() => self.assign(Word::of(node, source).text),
            "for_statement" => {
                self.assign(node.child_by_field_name("variable").map_or("", |name| text_of(name, source)).into())
            }
            "arithmetic_expansion" | "c_style_for_statement" | "subscript" => self.doubt(Clarity::Computed),
            "compound_statement" if raw.starts_with("((") => self.doubt(Clarity::Computed),
            "test_command" if raw.starts_with("[[") || raw.contains(" -v") => self.doubt(Clarity::Computed),
            "expansion"
                if !raw.trim_matches(['$', '{', '}']).chars().all(|c| c.is_ascii_alphanumeric() || c == '_') =>
            {
                self.doubt(Clarity::Computed);
            }
            "raw_string" | "ansi_c_string" | "comment" | "heredoc_start" | "heredoc_end" => {}
            _ if node.child_count() == 0 && has_substitution(raw) => self.doubt(Clarity::Hidden),
            _ => {}
        }
    }

    fn assign(&mut self, assignment: String) {
        self.script.commands.push(Command { variables: vec![assignment], ..Command::default() });
    }

    fn command(&mut self, node: Node<'_>, source: &str, trailing: &[Word]) {
        let mut command = Command { source: text_of(node, source).into(), ..Command::default() };
        for child in node.children(&mut node.walk()) {
            self.node(child, source, &[]);
            match child.kind() {
                "variable_assignment" if command.words.is_empty() => {
                    command.variables.push(Word::of(child, source).text)
                }
                kind if kind.ends_with("_redirect") => command.words.extend(words_after_redirect(child, source)),
                _ if child.is_named() => command.words.push(Word::of(child, source)),
                _ => command.words.push(Word { text: text_of(child, source).into(), ..Word::default() }),
            }
        }
        if !trailing.is_empty() {
            command.words.extend_from_slice(trailing);
            command.source.clear();
        }
        self.look_inside(&mut command);
        self.script.commands.push(command);
    }

    fn look_inside(&mut self, command: &mut Command) {
        let Some(name) = command.words.first() else { return };
        // A variable may stand for the program's folder, if quotes keep it one word or it is the home folder.
        let folder_is_one_word =
            name.is_quoted || name.text.strip_prefix("$HOME/").is_some_and(|rest| !rest.contains(['$', '`', '{']));
        let has_plain_name = name.text.contains('/')
            && command.program().chars().all(|c| c.is_ascii_alphanumeric() || "._-+".contains(c));
        let is_unknown = name.literal().is_none() && name.text != "[" && !(folder_is_one_word && has_plain_name);
        if is_unknown || KEYWORDS.contains(&name.text.as_str()) || self.depth >= MOST_DEPTH {
            return self.doubt(Clarity::Hidden);
        }
        // `./env` is whatever the project put there.
        let is_the_usual_program =
            !name.text.contains('/') || name.text.starts_with("/bin/") || name.text.starts_with("/usr/bin/");
        let operands = command.words.iter().skip(1).filter(|word| !word.text.starts_with('-'));
        command.operands = operands.flat_map(|word| self.paths(word, true)).collect();
        self.script.mentions.extend(command.operands.iter().flatten().cloned());
        self.script.folders.extend(self.here.iter().cloned());
        if matches!(command.program(), "cd" | "pushd" | "popd") {
            self.script.moves = true;
            let target =
                command.words.get(1).filter(|word| command.words.len() == 2 && !word.text.starts_with(['-', '+']));
            self.here = target.map_or(vec![None], |target| self.paths(target, false));
        }
        self.depth += 1;
        match wrapper::inside(command) {
            Inside::Nothing => {}
            Inside::Unknown => self.doubt(Clarity::Hidden),
            Inside::Commands { mut commands, is_transparent } => {
                commands.iter_mut().for_each(|inner| self.look_inside(inner));
                (command.inner, command.is_transparent) = (commands, is_transparent && is_the_usual_program);
            }
            Inside::Text { script, is_transparent } => {
                let (outer, here) = (std::mem::take(&mut self.script.commands), self.here.clone());
                self.text(&script);
                if command.program() != "eval" {
                    self.here = here;
                }
                command.inner = std::mem::replace(&mut self.script.commands, outer);
                command.is_transparent = is_transparent && is_the_usual_program;
            }
        }
        self.depth -= 1;
    }

    fn redirected(&mut self, node: Node<'_>, source: &str) {
        let body = node.child_by_field_name("body");
        let redirects: Vec<_> = node.named_children(&mut node.walk()).filter(|child| Some(*child) != body).collect();
        let trailing: Vec<_> = redirects.iter().flat_map(|redirect| words_after_redirect(*redirect, source)).collect();
        if body.is_none() && !trailing.is_empty() {
            self.doubt(Clarity::Hidden);
        }
        // The grammar hangs the redirect of `cd a && b > f` on the whole list, though it happens after the `cd`.
        let (first, last) = if body.is_some_and(|body| body.kind() == "list") { (body, None) } else { (None, body) };
        first.into_iter().for_each(|body| self.node(body, source, &trailing));
        redirects.into_iter().for_each(|redirect| self.node(redirect, source, &[]));
        last.into_iter().for_each(|body| self.node(body, source, &trailing));
    }

    fn redirect(&mut self, node: Node<'_>, source: &str) {
        self.children(node, source, &[], false);
        let Some(target) = node.child_by_field_name("destination").map(|target| Word::of(target, source)) else {
            return;
        };
        let operator = node.children(&mut node.walk()).find(|child| !child.is_named()).map_or("", |child| child.kind());
        let is_descriptor = operator.ends_with('&') && target.text.chars().all(|c| c.is_ascii_digit() || c == '-');
        if is_descriptor || matches!(target.literal(), Some("/dev/null" | "/dev/stdout" | "/dev/stderr")) {
            return;
        }
        // Bash opens a connection for these, in either direction.
        if target.expands || target.text.starts_with("/dev/tcp/") || target.text.starts_with("/dev/udp/") {
            self.doubt(Clarity::Computed);
        }
        let paths = self.paths(&target, false);
        if operator.contains('>') {
            self.script.writes.extend(paths)
        } else {
            self.script.mentions.extend(paths.into_iter().flatten())
        }
    }

    fn here_document(&mut self, node: Node<'_>, source: &str) {
        let children: Vec<_> = node.named_children(&mut node.walk()).collect();
        let is_quoted = children
            .iter()
            .any(|child| child.kind() == "heredoc_start" && text_of(*child, source).contains(['\'', '"', '\\']));
        for child in children {
            if child.kind() == "heredoc_body" {
                if is_quoted {
                    continue;
                }
                // The grammar misses backquotes here, and some substitutions after indentation.
                let raw = text_of(child, source);
                let seen = child
                    .named_children(&mut child.walk())
                    .filter(|part| text_of(*part, source).starts_with("$("))
                    .count();
                if raw.replace("\\`", "").contains('`')
                    || raw.replace("\\$", "").matches("$(").count() > seen
                    || raw.contains("\\\\") && raw.contains(['`', '$'])
                {
                    self.doubt(Clarity::Hidden);
                }
            }
            self.node(child, source, &[]);
        }
    }

    /// Where `word` leads from each folder that the shell could be in.
    fn paths(&self, word: &Word, with_patterns: bool) -> Folders {
        let Some(text) = word.literal().or((with_patterns && !word.expands).then_some(&word.text)) else {
            return vec![None];
        };
        match Path::new(text).strip_prefix("~") {
            Ok(inner) => vec![self.home.map(|home| home.join(inner))],
            Err(_) if text.starts_with('~') => vec![None],
            Err(_) if text.starts_with('/') => vec![Some(text.into())],
            Err(_) => self.here.iter().map(|folder| Some(folder.as_ref()?.join(text))).collect(),
        }
    }
}

/// The grammar gives a redirect every word that follows it, though only the first is its target.
fn words_after_redirect(redirect: Node<'_>, source: &str) -> Vec<Word> {
    let field = |name| redirect.children_by_field_name(name, &mut redirect.walk()).collect::<Vec<_>>();
    let own = field("destination").into_iter().skip(1).chain(field("argument")).map(|word| Word::of(word, source));
    own.chain(field("redirect").into_iter().flat_map(|inner| words_after_redirect(inner, source))).collect()
}

fn has_substitution(raw: &str) -> bool {
    let unescaped = raw.replace("\\\\", "").replace("\\`", "").replace("\\$", "");
    unescaped.contains('`') || unescaped.contains("$(")
}
