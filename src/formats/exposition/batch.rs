//! The samples of one page or request.

use crate::metrics::{Name, OrderedSet, Sample, Wanted};

#[derive(Debug, Default)]
pub struct Batch<S = Vec<Sample>> {
    pub samples: S,
    /// How many were left out because no policy reads their metric.
    pub unread: u64,
    /// The names among those that are the names of parameters.
    pub parameters: OrderedSet<Name>,
    /// How many were left out because they are native histograms.
    pub histograms: u64,
    /// The metrics that policies read in vain because of that.
    pub needed_histograms: OrderedSet<Name>,
    /// How many were left out because another replica of their sender is followed.
    pub copies: u64,
}

#[derive(Debug, thiserror::Error)]
#[error("a batch holds at most {} samples", Batch::MOST)]
pub struct Overfull;

impl Batch {
    pub const MOST: usize = 2_000_000;

    pub fn of(samples: Vec<Sample>) -> Batch {
        Batch { samples, ..Batch::default() }
    }

    pub fn check_size(&self) -> Result<(), Overfull> {
        if self.samples.len() > Batch::MOST { Err(Overfull) } else { Ok(()) }
    }
}

impl<S> Batch<S> {
    /// With its samples in another form.
    pub fn map<T>(self, convert: impl FnOnce(S) -> T) -> Batch<T> {
        let Batch { samples, unread, parameters, histograms, needed_histograms, copies } = self;
        Batch { samples: convert(samples), unread, parameters, histograms, needed_histograms, copies }
    }

    /// Notes so many samples of a metric that is not wanted.
    pub fn leave_out(&mut self, metric: &str, count: u64, wanted: &Wanted) {
        self.unread += count;
        self.parameters.extend(wanted.parameters().get(metric).cloned());
    }

    pub fn leave_out_histograms(&mut self, metric: &str, count: u64, wanted: &Wanted) {
        if count > 0 {
            self.histograms += count;
            self.needed_histograms.extend(wanted.family(metric).next().cloned());
        }
    }
}
