//! What the policy answers.

#[derive(Debug, Clone, PartialEq)]
pub enum Verdict {
    /// Holds the rules that allow it, each with its source. With none, the mode does.
    Allow(Vec<String>),
    Ask(Question),
    Deny {
        reason: String,
    },
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Question {
    pub reason: String,
    /// The allow rules that would settle it. Empty if none can.
    pub rules: Vec<String>,
    /// A yes must be confirmed.
    pub is_high_risk: bool,
    /// The sandbox would stop what is asked about, so a yes runs the command outside it.
    pub leaves_sandbox: bool,
}

/// Where a command runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Placement {
    /// In a sandbox where not even the project can be changed.
    ReadOnly,
    Sandbox,
    /// In the sandbox, with `.git` writable but for what in it can name a program.
    Git,
    Outside,
}

impl Verdict {
    /// Nothing stands against it.
    pub(crate) const FREE: Self = Self::Allow(Vec::new());

    pub(crate) fn ask(reason: impl Into<String>, rule: String) -> Self {
        Self::Ask(Question { reason: reason.into(), rules: vec![rule], ..Question::default() })
    }

    /// A question that no allow rule can settle.
    pub fn always_ask(reason: String) -> Self {
        Self::Ask(Question { reason, ..Question::default() })
    }

    /// Changes the question, if this is one.
    pub(crate) fn with(mut self, change: impl FnOnce(&mut Question)) -> Self {
        if let Self::Ask(question) = &mut self {
            change(question);
        }
        self
    }

    /// The verdict on doing both things.
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (deny @ Self::Deny { .. }, _) | (_, deny @ Self::Deny { .. }) => deny,
            (Self::Allow(rules), Self::Allow(more)) => Self::Allow(union(rules, more)),
            (Self::Allow(_), ask) | (ask, Self::Allow(_)) => ask,
            (Self::Ask(first), Self::Ask(second)) => {
                let gravity =
                    |question: &Question| (question.is_high_risk, question.rules.is_empty(), question.leaves_sandbox);
                let reason = if gravity(&second) > gravity(&first) { second.reason } else { first.reason };
                let can_be_settled = !first.rules.is_empty() && !second.rules.is_empty();
                Self::Ask(Question {
                    reason,
                    rules: if can_be_settled { union(first.rules, second.rules) } else { Vec::new() },
                    is_high_risk: first.is_high_risk || second.is_high_risk,
                    leaves_sandbox: first.leaves_sandbox || second.leaves_sandbox,
                })
            }
        }
    }
}

impl FromIterator<Verdict> for Verdict {
    fn from_iter<I: IntoIterator<Item = Self>>(verdicts: I) -> Self {
        verdicts.into_iter().fold(Self::FREE, Self::and)
    }
}

fn union(mut items: Vec<String>, mut more: Vec<String>) -> Vec<String> {
    more.retain(|item| !items.contains(item));
    items.append(&mut more);
    items
}
