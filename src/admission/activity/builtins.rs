//! The built-in metrics, as they are read from a provider's activity.

use super::{Activity, HOUR, Job, Provider};
use crate::evidence::{Lack, Unknown};
use crate::metrics::{Labels, Point};
use crate::policy::{ActivityKind, Builtin};
use crate::time::{Duration, Time};

impl Provider {
    /// Without an instance that is up, it is 0 only if the last one said so.
    fn instances_up(&self, now: Time) -> Result<f64, Unknown> {
        let up = self.instances.live(now).filter(|instance| instance.up).count();
        if up > 0 {
            return Ok(up as f64);
        }
        match (self.instances.last_expiry(now), self.last_down) {
            (None, None) => Err(Unknown::NoInstance),
            (Some(expired), down) if Some(expired) > down => Err(Unknown::InstanceExpired(expired)),
            (Some(_), _) | (None, Some(_)) => Ok(0.0),
        }
    }
}

impl Activity {
    /// Why a built-in metric may lack some of a provider's jobs, sessions or instances.
    pub fn lack(&self, provider: &Labels, metric: Builtin, now: Time) -> Option<Lack> {
        if let Some(until) = self.complete_from.filter(|&until| now < until) {
            return Some(Lack::Takeover { until: Some(until).filter(|&until| until < Time::MAX) });
        }
        let provider = self.providers.get(provider)?;
        let (what, expiry) = match metric.activity() {
            Some(ActivityKind::Background) => ("a job", provider.jobs.last_expiry(now)),
            Some(ActivityKind::Interactive | ActivityKind::Stateful) => {
                ("a session", provider.sessions.last_expiry(now))
            }
            None => ("an instance", provider.instances.last_expiry(now)),
        };
        expiry.filter(|&at| now - at < HOUR).map(|at| Lack::Expired { what, at, until: at + HOUR })
    }

    /// What a built-in metric hands its function: milliseconds for each job or session, oldest first.
    pub fn points(
        &self,
        provider: &Labels,
        metric: Builtin,
        now: Time,
        window: Duration,
    ) -> Result<Vec<Point>, Unknown> {
        let Some(provider) = self.providers.get(provider) else { return Ok(Vec::new()) };
        let attempts = provider.jobs.live(now).map(Job::attempt);
        let sessions = provider.sessions.live(now);
        let in_window = |time: &Time| *time > now - window;
        let until_now = |since: Time| (since, now - since);
        let per_instance = |each: f64| Ok(vec![Point { time: now, value: provider.instances_up(now)? * each }]);
        let spans: Vec<(Time, Duration)> = match metric {
            Builtin::ActiveInstances => return per_instance(1.0),
            Builtin::AvailableDurationPerHour => return per_instance(HOUR.as_millis()),
            Builtin::ExecutionTime => attempts
                .filter_map(|attempt| match (attempt.started?, attempt.done) {
                    (started, Some(done)) => in_window(&done).then_some((done, done - started)),
                    // A job that hangs would otherwise never count.
                    (started, None) => (now - started > window).then_some((now, now - started)),
                })
                .collect(),
            Builtin::WaitingTime => attempts
                .filter_map(|attempt| match attempt.started {
                    Some(started) => {
                        let queued = attempt.queued.unwrap_or(started);
                        in_window(&started).then_some((queued, started - queued))
                    }
                    None => attempt.waiting_since().map(until_now),
                })
                .collect(),
            Builtin::WaitingJobs => attempts.filter_map(|attempt| attempt.waiting_since()).map(until_now).collect(),
            Builtin::InteractiveSessionDurationLastHour => sessions.filter_map(|own| own.last_hour(now)).collect(),
            Builtin::ActiveSessions => {
                sessions.filter_map(|session| session.open_since(ActivityKind::Stateful)).map(until_now).collect()
            }
        };
        let mut points: Vec<Point> =
            spans.into_iter().map(|(time, length)| Point { time, value: length.as_millis() }).collect();
        points.sort_by_key(|point| point.time);
        Ok(points)
    }
}
