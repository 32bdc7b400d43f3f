//! One shell word, with its quotes taken off.

use tree_sitter::Node;

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Word {
    /// An expansion stays as it was written.
    pub(crate) text: String,
    /// How many bytes at the start are known before the command runs. `None` if all of them are.
    pub(crate) known: Option<usize>,
    /// It holds more than a file pattern: the shell could turn it into any words at all.
    pub(crate) expands: bool,
    /// It is in double quotes, and so stays one word.
    pub(crate) is_quoted: bool,
}

impl Word {
    /// Words that arrive only when the command runs.
    pub(crate) fn unknown() -> Self {
        Self { text: String::new(), known: Some(0), expands: true, is_quoted: false }
    }

    pub(crate) fn literal(&self) -> Option<&str> {
        self.known.is_none().then_some(&self.text)
    }

    pub(crate) fn known_start(&self) -> &str {
        self.known.and_then(|known| self.text.get(..known)).unwrap_or(&self.text)
    }

    pub(super) fn of(node: Node<'_>, source: &str) -> Self {
        let mut word =
            Self { is_quoted: node.kind() == "string" && !text_of(node, source).contains('@'), ..Self::default() };
        word.append(node, source);
        // Braces come as pieces of their own, so a list such as `{a,b}` is only seen in the whole word.
        let raw = text_of(node, source);
        if let Some((_, inside)) = raw.split_once('{').filter(|_| !matches!(node.kind(), "string" | "raw_string"))
            && inside.contains('}')
            && (inside.contains(',') || inside.contains(".."))
        {
            (word.known, word.expands) = (Some(0), true);
        }
        word
    }

    fn append(&mut self, node: Node<'_>, source: &str) {
        let raw = text_of(node, source);
        match node.kind() {
            "word" | "number" | "variable_name" | "=" | "==" if node.child_count() == 0 => self.append_unquoted(raw),
            "raw_string" => self.text.push_str(between(raw, '\'')),
            "string" if node.named_children(&mut node.walk()).all(|part| part.kind() == "string_content") => {
                self.append_quoted(between(raw, '"'));
            }
            "concatenation" | "command_name" | "variable_assignment" => {
                node.children(&mut node.walk()).for_each(|part| self.append(part, source));
            }
            kind => {
                self.known.get_or_insert(self.text.len());
                self.expands = true;
                self.text.push_str(if kind == "string" { between(raw, '"') } else { raw });
            }
        }
    }

    fn append_unquoted(&mut self, raw: &str) {
        let mut characters = raw.chars();
        while let Some(c) = characters.next() {
            if matches!(c, '*' | '?' | '[') {
                self.known.get_or_insert(self.text.len());
            }
            self.text.extend(if c == '\\' { characters.next().filter(|c| *c != '\n') } else { Some(c) });
        }
    }

    fn append_quoted(&mut self, raw: &str) {
        let mut characters = raw.chars().peekable();
        while let Some(c) = characters.next() {
            match characters.next_if(|next| c == '\\' && matches!(next, '$' | '`' | '"' | '\\' | '\n')) {
                Some('\n') => {}
                escaped => self.text.push(escaped.unwrap_or(c)),
            }
        }
    }
}

pub(super) fn text_of<'a>(node: Node<'_>, source: &'a str) -> &'a str {
    source.get(node.byte_range()).unwrap_or_default()
}

fn between(raw: &str, quote: char) -> &str {
    raw.trim_start().strip_prefix(quote).and_then(|rest| rest.strip_suffix(quote)).unwrap_or(raw)
}
