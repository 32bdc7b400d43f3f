//! The limits on what a turn and a day may use, with a warning on the way to each.

use skiff_protocol::{Problem, Usage};

use crate::Limits;

const WARNING_SHARE: f64 = 0.8;

#[derive(Default)]
pub(crate) struct Budget {
    warned: [bool; 4],
}

impl Budget {
    /// The warnings that are new, or the limit that is reached. `today` is what the project has cost today.
    pub(crate) fn check(
        &mut self,
        limits: &Limits,
        steps: u32,
        usage: &Usage,
        today: Option<f64>,
    ) -> Result<Vec<Problem>, Problem> {
        let tokens = usage.input_tokens.saturating_add(usage.output_tokens) as f64;
        let count =
            |unit: &'static str| move |(used, most): (f64, f64)| (used / most, format!("{used} of {most} {unit}"));
        let dollars = |span: &'static str| {
            move |(used, most): (f64, f64)| (used / most, format!("${used:.4} of the ${most} for {span}"))
        };
        let meters = [
            (
                Some((steps.into(), limits.steps.into())).map(count("steps")),
                "go on with --continue, or raise --max-steps",
            ),
            (
                limits.tokens.map(|most| (tokens, most as f64)).map(count("tokens")),
                "go on with --continue, or raise --max-tokens",
            ),
            (usage.cost.zip(limits.cost).map(dollars("a run")), "go on with --continue, or raise --max-cost"),
            (
                today.zip(limits.cost_per_day).map(dollars("this project today")),
                "it starts afresh at midnight UTC; or raise `max_cost_per_day`",
            ),
        ];
        let mut warnings = Vec::new();
        for ((meter, hint), warned) in meters.into_iter().zip(&mut self.warned) {
            match meter {
                // Nothing of nothing is a limit that is reached, too.
                Some((share, used)) if share >= 1.0 || share.is_nan() => {
                    return Err(Problem::new(format!("stopped at a limit: {used} used")).hint(hint));
                }
                Some((share, used)) if share >= WARNING_SHARE && !std::mem::replace(warned, true) => {
                    warnings.push(Problem::new(format!("nearing a limit: {used} used")));
                }
                _ => {}
            }
        }
        Ok(warnings)
    }
}
