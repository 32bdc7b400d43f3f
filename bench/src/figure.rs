//! A number that is measured, the goal that Skiff has for it, and the readings taken of it.

pub struct Figure {
    /// With its unit. No two figures have the same.
    pub name: &'static str,
    pub decimals: usize,
    pub goal: Option<Goal>,
}

#[derive(Clone, Copy)]
pub enum Goal {
    AtMost(f64),
    /// At most a peer's figure from the same rounds, divided by `divisor`.
    Fraction {
        of: &'static str,
        divisor: u32,
    },
}

impl Goal {
    /// The most that Skiff's median may be. `None` if that depends on a peer that has none.
    pub fn limit(self, median_of: impl FnOnce(&str) -> Option<f64>) -> Option<f64> {
        match self {
            Self::AtMost(limit) => Some(limit),
            Self::Fraction { of, divisor } => Some(median_of(of)? / f64::from(divisor)),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Summary {
    pub least: f64,
    pub median: f64,
    pub most: f64,
}

impl Summary {
    pub fn of(readings: impl IntoIterator<Item = f64>) -> Option<Self> {
        let mut sorted: Vec<_> = readings.into_iter().collect();
        sorted.sort_by(f64::total_cmp);
        let (&least, &most) = (sorted.first()?, sorted.last()?);
        Some(Self { least, median: sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2]), most })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_is_the_middle_reading_or_halfway_between_two() {
        assert_eq!(Summary::of([9.0, 1.0, 2.0]), Some(Summary { least: 1.0, median: 2.0, most: 9.0 }));
        assert_eq!(Summary::of([9.0, 3.0, 1.0, 2.0]), Some(Summary { least: 1.0, median: 2.5, most: 9.0 }));
        assert_eq!(Summary::of([]), None);
    }
}
