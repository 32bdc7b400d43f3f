//! What the policy answers.

#[derive(Debug, Clone, PartialEq)]
pub enum Verdict {
    Allow,
    Ask {
        reason: String,
        /// The allow rules that would settle it. Empty if none can.
        rules: Vec<String>,
    },
    Deny {
        reason: String,
    },
}

impl Verdict {
    /// A question that no allow rule can settle.
    pub(crate) fn always_ask(reason: String) -> Self {
        Self::Ask { reason, rules: Vec::new() }
    }

    /// The verdict on doing both things.
    pub(crate) fn and(self, other: Self) -> Self {
        match (self, other) {
            (deny @ Self::Deny { .. }, _) | (_, deny @ Self::Deny { .. }) => deny,
            (Self::Allow, other) | (other, Self::Allow) => other,
            (Self::Ask { reason, rules }, _) | (_, Self::Ask { reason, rules }) if rules.is_empty() => {
                Self::always_ask(reason)
            }
            (Self::Ask { reason, mut rules }, Self::Ask { rules: mut more, .. }) => {
                more.retain(|rule| !rules.contains(rule));
                rules.append(&mut more);
                Self::Ask { reason, rules }
            }
        }
    }
}

impl FromIterator<Verdict> for Verdict {
    fn from_iter<I: IntoIterator<Item = Self>>(verdicts: I) -> Self {
        verdicts.into_iter().fold(Self::Allow, Self::and)
    }
}
