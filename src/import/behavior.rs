//! An HPA's `behavior`, as a rule's `hold` and `tolerance` and a target's `max_step`.

use super::field::{Field, Unusable};
use super::writer::{Map, Value, bare, rounded};
use crate::policy::{Direction, StepSize};
use crate::time::Duration;

/// How often the HPA decides.
pub const SYNC_PERIOD: Duration = Duration::seconds(15);
/// The HPA's defaults.
const HOLD: Duration = Duration::minutes(5);
const TOLERANCE: f64 = 0.1;
/// No workload grows by more, and compounding could go beyond any number.
const LARGEST_PERCENTAGE: f64 = 1e6;

pub struct Behavior {
    pub hold: Duration,
    tolerance: f64,
    /// By [`Direction`]. The largest counts, and without any there is no limit.
    steps: [Vec<Step>; 2],
}

#[derive(Clone, Copy)]
struct Step {
    size: StepSize,
    period: Duration,
}

impl Behavior {
    pub fn read(behavior: &Field) -> Result<Behavior, Unusable> {
        let (up, down) = (behavior.get("scaleUp"), behavior.get("scaleDown"));
        let wait = up.get("stabilizationWindowSeconds");
        if let Some(wait_for) = wait.seconds()?.filter(|&window| window > Duration::ZERO) {
            wait.remark(format!("a tracking rule adds at once, and does not wait for {wait_for}"));
        }
        let read = Behavior {
            hold: down.get("stabilizationWindowSeconds").seconds()?.unwrap_or(HOLD),
            tolerance: tolerance(behavior, &up, &down)?,
            steps: [steps(&up, Direction::Add)?, steps(&down, Direction::Reduce)?],
        };
        for (rules, steps) in [up, down].iter().zip(&read.steps) {
            if steps.iter().any(|step| step.period < read.period() && step.size != StepSize::Units(0)) {
                let per = read.period();
                rules.remark(format!("`max_step` has one period, so all that this allows in {per} may come at once"));
            }
        }
        Ok(read)
    }

    pub fn limits_reducing(&self) -> bool {
        !self.steps[Direction::Reduce as usize].is_empty()
    }

    /// Adds its keys to a rule's `track`. They are always written, since the defaults of a rule need not be the HPA's.
    pub fn with_damping(&self, track: Map) -> Map {
        track.with("tolerance", bare(format!("{}%", rounded(self.tolerance * 100.0)))).with("hold", bare(self.hold))
    }

    pub fn max_step(&self) -> Map {
        let mut map = Map::default();
        for direction in Direction::BOTH {
            map = map.with_some(direction.into(), self.sizes(direction));
        }
        map.with("per", bare(self.period()))
    }

    fn sizes(&self, direction: Direction) -> Option<Value> {
        let size = |step: &Step| step.stretched(direction, self.period()).to_string();
        match &self.steps[direction as usize].iter().map(size).collect::<Vec<_>>()[..] {
            [] => None,
            [size] => Some(bare(size)),
            sizes => Some(bare(format!("[{}]", sizes.join(", ")))),
        }
    }

    fn period(&self) -> Duration {
        self.steps.iter().flatten().map(|step| step.period).fold(SYNC_PERIOD, Duration::max)
    }
}

impl Step {
    fn read(policy: &Field) -> Result<Step, Unusable> {
        let value = policy.get("value").required(Field::count)?;
        let size = policy.get("type").required(|kind| {
            kind.parsed("Pods or Percent", |word| match word {
                "Pods" => Some(StepSize::Units(value)),
                "Percent" => Some(StepSize::Part(f64::from(value) / 100.0)),
                _ => None,
            })
        })?;
        Ok(Step { size, period: policy.get("periodSeconds").required(Field::seconds)?.max(SYNC_PERIOD) })
    }

    fn each_sync(size: StepSize) -> Step {
        Step { size, period: SYNC_PERIOD }
    }

    /// What it adds up to over a longer period.
    fn stretched(self, direction: Direction, period: Duration) -> StepSize {
        let times = period.as_seconds() / self.period.as_seconds();
        let in_whole_percent = |part: f64| StepSize::Part((part * 100.0).round().min(LARGEST_PERCENTAGE) / 100.0);
        match (self.size, direction) {
            (StepSize::Units(pods), _) => StepSize::Units((f64::from(pods) * times).round() as u32),
            (StepSize::Part(each), Direction::Add) => in_whole_percent((1.0 + each).powf(times) - 1.0),
            (StepSize::Part(each), Direction::Reduce) => in_whole_percent(1.0 - (1.0 - each).max(0.0).powf(times)),
        }
    }

    /// In pods a second, or none for a percentage.
    fn pace(&self) -> Option<f64> {
        let StepSize::Units(pods) = self.size else { return None };
        Some(f64::from(pods) / self.period.as_seconds())
    }
}

fn tolerance(behavior: &Field, up: &Field, down: &Field) -> Result<f64, Unusable> {
    let up = up.get("tolerance").quantity()?.map_or(TOLERANCE, rounded);
    let down = down.get("tolerance").quantity()?.map_or(TOLERANCE, rounded);
    let smaller = up.min(down);
    if up != down {
        behavior.remark(format!("the smaller tolerance, {}%, counts in both directions", rounded(smaller * 100.0)));
    }
    Ok(smaller)
}

fn steps(rules: &Field, direction: Direction) -> Result<Vec<Step>, Unusable> {
    let mut steps = rules.get("policies").items()?.iter().map(Step::read).collect::<Result<Vec<_>, _>>()?;
    if steps.is_empty() && direction == Direction::Add {
        steps = [StepSize::Part(1.0), StepSize::Units(4)].map(Step::each_sync).into();
    }
    let is_unlimited = |step: &Step| direction == Direction::Reduce && matches!(step.size, StepSize::Part(1.0..));
    let select = rules.get("selectPolicy");
    match select.word()?.unwrap_or("Max") {
        "Disabled" => Ok(vec![Step::each_sync(StepSize::Units(0))]),
        "Max" if steps.iter().any(is_unlimited) => Ok(Vec::new()),
        "Max" => Ok(steps),
        "Min" => {
            steps.retain(|step| !is_unlimited(step));
            if steps.len() > 1 {
                select.remark("`max_step` has only one of the policies: the slowest in Pods, or else the first");
                let pace = |step: &Step| step.pace().unwrap_or(f64::INFINITY);
                steps.sort_by(|a, b| pace(a).total_cmp(&pace(b)));
                steps.truncate(1);
            }
            Ok(steps)
        }
        _ => Err(select.unusable("is not Max, Min or Disabled")),
    }
}
