//! Typed values out of fields. Each is none if its field is absent.

use super::field::{Field, Unusable};
use super::helm;
use crate::time::Duration;

pub type Read<T> = Result<Option<T>, Unusable>;

const SUFFIXES: [(&str, f64); 15] = [
    ("Ki", (1_u64 << 10) as f64),
    ("Mi", (1_u64 << 20) as f64),
    ("Gi", (1_u64 << 30) as f64),
    ("Ti", (1_u64 << 40) as f64),
    ("Pi", (1_u64 << 50) as f64),
    ("Ei", (1_u64 << 60) as f64),
    ("n", 1e-9),
    ("u", 1e-6),
    ("m", 1e-3),
    ("k", 1e3),
    ("M", 1e6),
    ("G", 1e9),
    ("T", 1e12),
    ("P", 1e15),
    ("E", 1e18),
];

impl<'a> Field<'a> {
    pub fn text(&self) -> Read<&'a str> {
        self.mark_as_read();
        self.node.map(|node| node.text().map_err(|_| self.misshapen("is not a single value"))).transpose()
    }

    /// Text without the space around it. Kubernetes and KEDA take an empty one for none.
    pub fn word(&self) -> Read<&'a str> {
        let word = self.text()?.map(str::trim).filter(|word| !word.is_empty());
        if word.is_some_and(helm::is_template) {
            return Err(self.unusable(helm::RENDER_IT));
        }
        Ok(word)
    }

    pub fn count(&self) -> Read<u32> {
        self.parsed("a whole number", |word| word.parse().ok())
    }

    pub fn seconds(&self) -> Read<Duration> {
        Ok(self.count()?.map(|count| Duration::seconds(count.into())))
    }

    /// As Prometheus writes it, such as `1h30m` or `2w`.
    pub fn duration(&self) -> Read<Duration> {
        self.parsed("a duration", |word| word.parse().ok())
    }

    pub fn truth(&self) -> Read<bool> {
        self.parsed("true or false", |word| match &*word.to_lowercase() {
            "true" | "t" | "1" => Some(true),
            "false" | "f" | "0" => Some(false),
            _ => None,
        })
    }

    /// A number, or one of Kubernetes's quantities, such as `500m` or `1Gi`.
    pub fn quantity(&self) -> Read<f64> {
        self.parsed("a number", quantity)
    }

    pub fn positive(&self) -> Read<f64> {
        self.parsed("a number above 0", |word| quantity(word).filter(|&number| number > 0.0))
    }

    pub fn parsed<T>(&self, what: &str, parse: impl Fn(&'a str) -> Option<T>) -> Read<T> {
        self.word()?.map(|word| parse(word).ok_or_else(|| self.unusable(format!("is not {what}")))).transpose()
    }

    pub fn required<T>(&self, read: impl Fn(&Self) -> Read<T>) -> Result<T, Unusable> {
        read(self)?.ok_or_else(|| self.unusable("is missing"))
    }
}

fn quantity(word: &str) -> Option<f64> {
    let scaled = SUFFIXES.iter().find_map(|&(suffix, factor)| Some((word.strip_suffix(suffix)?, factor)));
    let (digits, factor) = scaled.unwrap_or((word, 1.0));
    Some(digits.parse::<f64>().ok()? * factor).filter(|number| number.is_finite())
}

#[cfg(test)]
mod tests {
    use super::quantity;

    #[test]
    fn quantities_are_read_as_kubernetes_reads_them() {
        for (word, number) in [("500m", 0.5), ("1Gi", 1_073_741_824.0), ("1.5k", 1500.0), ("12e3", 12e3), ("2E", 2e18)]
        {
            assert_eq!(quantity(word), Some(number), "{word}");
        }
        for word in ["1GB", "m", "NaN", "inf", "1,5", "70%"] {
            assert_eq!(quantity(word), None, "{word}");
        }
    }
}
