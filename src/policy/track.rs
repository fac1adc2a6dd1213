//! A rule's `track`: a goal that it works out a capacity for, in place of thresholds.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;

use super::compiler::Compiler;
use super::fields::{Fields, Parsed};
use super::formula::Place;
use super::keys::{Key, Shape, Table};
use super::yaml::Node;
use super::{Aggregate, Formula, ReadingId, Target};
use crate::diagnostic::Diagnostic;
use crate::metrics::Aggregation;
use crate::number::Short;
use crate::time::Duration;

pub const KEYS: Table = Table {
    what: "`track`",
    keys: &[
        Key::new(
            "average",
            Shape::Expression,
            "The value to keep, for a metric that falls as capacity is added, such as the CPU use of one unit.",
        )
        .resets_state(),
        Key::new(
            "each",
            Shape::Expression,
            "How much of the value calls for one unit, for a metric of all the work, such as a queue's length.",
        )
        .resets_state(),
        Key::new(
            "serve",
            Shape::Number,
            "The part of all demand to serve, from 50% to 99.99%. `each` is then the most that one unit can serve.",
        )
        .resets_state(),
        Key::new(
            "tolerance",
            Shape::Number,
            "Without `serve`: how far the value may be off the goal before the capacity changes.",
        )
        .default("10%")
        .resets_state(),
        Key::new(
            "hold",
            Shape::Duration,
            "Without `serve`: how long the need must have been lower before it reduces. It reduces to the highest \
             need within that time.",
        )
        .default_duration(DEFAULT_HOLD)
        .resets_state(),
    ],
    includes: &[],
};

/// As Kubernetes writes amounts.
static QUANTITY: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\s*[0-9.]+\s*(m|k|[KMGT]i?)\s*$").expect("the pattern is valid"));

const DEFAULT_HOLD: Duration = Duration::minutes(5);
/// How much of the past a rule with `serve` is given to start from: each day of the week twice.
pub const LEARNING_TIME: Duration = Duration::hours(14 * 24);

#[derive(Clone, Debug)]
pub struct Track {
    /// `average` or `each`.
    pub amount: Formula,
    pub method: Method,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    Average(Damping),
    Each(Damping),
    /// With the part of the demand to serve, below 1.
    Serve(f64),
}

/// What keeps a capacity from following every ripple.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Damping {
    /// As a part of the goal.
    pub tolerance: f64,
    pub hold: Duration,
}

impl Track {
    /// The part of the demand to serve, if it forecasts.
    pub fn serve(&self) -> Option<f64> {
        match self.method {
            Method::Serve(part) => Some(part),
            Method::Average(_) | Method::Each(_) => None,
        }
    }

    pub fn damping(&self) -> Option<Damping> {
        match self.method {
            Method::Average(damping) | Method::Each(damping) => Some(damping),
            Method::Serve(_) => None,
        }
    }

    /// With `serve`, it is for what the forecast does not cover.
    pub fn hold(&self) -> Duration {
        self.damping().map_or(DEFAULT_HOLD, |damping| damping.hold)
    }

    /// Or else it is of a total.
    pub fn is_of_average(&self) -> bool {
        matches!(self.method, Method::Average(_))
    }

    /// The key of its [amount](Track::amount).
    pub fn key(&self) -> &'static str {
        if self.is_of_average() { "average" } else { "each" }
    }

    /// A capacity does the work of all its series. If each voted by itself, only the largest would be provided for.
    pub(super) fn implied_aggregate(&self, target: &Target) -> Option<Aggregate> {
        (!self.is_of_average()).then(|| Aggregate { aggregation: Aggregation::Sum, by: target.by.clone() })
    }
}

/// The goal in words, such as `one unit for each 25, within 10%`.
impl fmt::Display for Track {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (amount, percent) = (&self.amount, |part: f64| Short(part * 100.0));
        match self.method {
            Method::Average(Damping { tolerance, .. }) => {
                write!(f, "an average of {amount}, within {}%", percent(tolerance))
            }
            Method::Each(Damping { tolerance, .. }) => {
                write!(f, "one unit for each {amount}, within {}%", percent(tolerance))
            }
            Method::Serve(part) => write!(f, "{}% of demand served, at {amount} for each unit", percent(part)),
        }
    }
}

impl Compiler<'_> {
    pub fn track(&mut self, fields: &Fields) -> Option<Track> {
        let key = fields.one_of(&["average", "each"]);
        let amount = key.and_then(|key| fields.optional(key, |node| self.amount(node)));
        let damping =
            Damping { tolerance: fields.value("tolerance", tolerance), hold: fields.value("hold", Node::duration) };
        let method = match key? {
            "average" => {
                fields.refuse(&["serve"], "goes with `each`, which says what one unit can serve");
                Method::Average(damping)
            }
            _ if fields.has("serve") => {
                fields.refuse(&["tolerance", "hold"], "does not go with `serve`, which learns how steady to be");
                Method::Serve(fields.optional("serve", Node::service_goal)?)
            }
            _ => Method::Each(damping),
        };
        Some(Track { amount: amount?, method })
    }

    /// A need is that of one capacity, so it cannot be a vote on several.
    pub(super) fn check_tracked_labels(&self, reading: ReadingId, target: &Target, fields: &Fields) {
        let Some(aggregate) = &self.readings[reading.0].aggregate else { return };
        if let Some(label) = aggregate.drops(&target.by) {
            let name = &target.common.name;
            let message = format!("this drops the label `{label}`, which tells the capacities of `{name}` apart");
            let help = format!("add `by: [{}]`", target.by.join(", "));
            self.report.add(Diagnostic::error(fields.place("aggregate"), message).help(help));
        }
    }

    /// What stands for one unit of capacity: a number above 0, or an expression.
    pub fn amount(&mut self, node: &Node) -> Parsed<Formula> {
        if let Some(percent) = node.text()?.trim().strip_suffix('%').and_then(|text| text.trim().parse::<f64>().ok()) {
            let help = format!(
                "write it as the metric has it: {} for a ratio, {} for a percentage",
                Short(percent / 100.0),
                Short(percent)
            );
            return Err(node.error("this takes a plain number").help(help).into());
        }
        if QUANTITY.is_match(node.text()?) {
            let help = "write it in the metric's own unit, such as 0.5 for `500m` of cores, or 1073741824 for `1Gi`";
            return Err(node.error("this takes a plain number").help(help).into());
        }
        match self.numeric(node, Place::Limit)? {
            Formula { constant: Some(..=0.0), .. } => Err(node.error("this must be above 0").into()),
            amount => Ok(amount),
        }
    }
}

impl Node {
    /// A part of a whole: `10%`, or `0.1`.
    pub fn part(&self) -> Parsed<f64> {
        parse_part(self.text()?).map_err(|why| self.error(why).into())
    }

    fn service_goal(&self) -> Parsed<f64> {
        parse_service_goal(self.text()?).map_err(|why| self.error(why).into())
    }
}

fn tolerance(node: &Node) -> Parsed<f64> {
    match node.part()? {
        1.0.. => Err(node
            .error("with a tolerance of 100% or more, it would never reduce")
            .help("one percent is `1%`")
            .into()),
        part => Ok(part),
    }
}

/// `10%`, or `0.1`.
pub fn parse_part(text: &str) -> Result<f64, String> {
    let (digits, is_percent) = text.trim().strip_suffix('%').map_or((text, false), |digits| (digits, true));
    match digits.trim().parse::<f64>() {
        Ok(percent @ 0.0..=1e9) if is_percent => Ok(percent / 100.0),
        Ok(part @ 0.0..=1.0) => Ok(part),
        Ok(number @ 1.0..=100.0) => Err(format!("a percentage needs its sign: `{}%`", Short(number))),
        Ok(_) | Err(_) => Err(format!("expected a percentage such as `10%` or `99.5%`, found `{text}`")),
    }
}

/// The part of the demand to serve. Beyond its range, a week holds too few misses to learn from.
pub fn parse_service_goal(text: &str) -> Result<f64, String> {
    match parse_part(text)? {
        part @ 0.5..=0.999_900_1 => Ok(part),
        _ => Err(format!("a goal is from 50% to 99.99% of the demand, not `{}`", text.trim())),
    }
}
