//! Margins, which work as on a calculator: 200 `+10%` is 220.

use std::fmt;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Margin {
    operation: Operation,
    amount: f64,
    percent: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumString)]
enum Operation {
    #[strum(serialize = "+")]
    Plus,
    #[strum(serialize = "-")]
    Minus,
    #[strum(serialize = "*")]
    Times,
    #[strum(serialize = "/")]
    Over,
}

impl Margin {
    #[inline]
    pub fn apply(self, value: f64) -> f64 {
        let factor = if self.percent { self.amount / 100.0 } else { self.amount };
        let change = if self.percent { value * factor } else { self.amount };
        match self.operation {
            Operation::Plus => value + change,
            Operation::Minus => value - change,
            Operation::Times => value * factor,
            Operation::Over => value / factor,
        }
    }

    /// The value that the margin turns into `result`; none if it turns all values into the same.
    pub fn undo(self, result: f64) -> Option<f64> {
        let offset = self.apply(0.0);
        let slope = if offset == 0.0 { self.apply(1.0) } else { 1.0 };
        Some((result - offset) / slope).filter(|value| value.is_finite())
    }
}

impl FromStr for Margin {
    type Err = String;

    fn from_str(text: &str) -> Result<Margin, String> {
        let text = text.trim();
        let signed = text.split_at_checked(1).and_then(|(sign, rest)| Some((sign.parse().ok()?, rest)));
        // Tools that rewrite YAML turn +2 into 2.
        let (operation, rest) = signed.unwrap_or((Operation::Plus, text));
        let (number, percent) = rest.strip_suffix('%').map_or((rest, false), |number| (number, true));
        match number.trim().parse::<f64>() {
            // A percentage can be so small that it is 0 as a factor.
            Ok(amount) if operation == Operation::Over && amount / 100.0 == 0.0 => {
                Err(format!("the margin `{text}` divides by zero"))
            }
            Ok(amount) if amount.is_finite() => Ok(Margin { operation, amount, percent }),
            _ => Err(format!("`{text}` is not a margin such as +2, -5%, \"*2\" or /2")),
        }
    }
}

impl fmt::Display for Margin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}{}", self.operation, self.amount, if self.percent { "%" } else { "" })
    }
}
