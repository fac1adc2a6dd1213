//! Signs that a sender is set up in a way that makes sums wrong. The data cannot settle them, so the log names them.

use super::Request;
use crate::metrics::Observation;

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Doubt {
    #[error(
        "stale markers have come and no `up` has, so a failed scrape ends its series and looks like less load; \
         send `up` too"
    )]
    NoUp,
    #[error(
        "pushed series have the label `replica`; if it tells the servers of a pair apart, sums count each series \
         twice, so start the host with --replica-label replica"
    )]
    UnmergedPair,
    #[error(
        "an OTLP sender has no `service.instance.id`; processes with the same attributes share one series, and a sum \
         counts only the last of them"
    )]
    NamelessSender,
}

impl Request {
    /// Before it is interpreted. `has_had_up` is of the earlier requests.
    pub(super) fn find_doubts(&self, has_had_up: bool, replica_labels: &[String]) -> Vec<Doubt> {
        let samples = &self.batch.samples;
        // An external label is on every series, so the first tells.
        let Some(first) = samples.first() else { return Vec::new() };
        let mut doubts = Vec::new();
        if !has_had_up && self.ups.is_empty() && samples.iter().any(|sample| sample.value == Observation::Ended) {
            doubts.push(Doubt::NoUp);
        }
        if first.labels.get("replica").is_some() && replica_labels.iter().all(|label| label != "replica") {
            doubts.push(Doubt::UnmergedPair);
        }
        if self.exports.iter().any(|export| export.sender.get("instance").is_none()) {
            doubts.push(Doubt::NamelessSender);
        }
        doubts
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::senders::Export;
    use crate::metrics::{Labels, Sample};
    use crate::time::Time;

    fn request(label: &str, value: Observation) -> Request {
        let (mut request, labels) = (Request::new(Time::MAX), Labels::new([(label, "a")]).unwrap());
        request.batch.samples.push(Sample { metric: "m".into(), labels, time: Time::default(), value });
        request
    }

    #[test]
    fn a_marker_is_doubtful_only_without_up() {
        let marker = request("pod", Observation::Ended);
        assert_eq!([false, true].map(|has_had_up| marker.find_doubts(has_had_up, &[])), [vec![Doubt::NoUp], vec![]]);
    }

    #[test]
    fn the_label_replica_is_doubtful_unless_it_is_merged() {
        let sample = request("replica", Observation::Number(1.0));
        assert_eq!(sample.find_doubts(true, &[]), [Doubt::UnmergedPair]);
        assert_eq!(sample.find_doubts(true, &["replica".into()]), []);
    }

    #[test]
    fn a_sender_is_doubtful_without_an_instance() {
        for (label, doubts) in [("job", vec![Doubt::NamelessSender]), ("instance", vec![])] {
            let mut request = request(label, Observation::Number(1.0));
            let sender = request.batch.samples[0].labels.clone();
            request.exports.push(Export { sender, time: Time::default(), deltas: Vec::new(), doubtful: Vec::new() });
            assert_eq!(request.find_doubts(true, &[]), doubts);
        }
    }
}
