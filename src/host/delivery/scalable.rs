//! What a kind of workload has to offer.

use crate::node::DeliveryError;

pub trait Scalable: Send + Sync {
    /// Tells whether anyone has changed the workload since it was read.
    type Version: Send;

    fn size(&self) -> impl Future<Output = Result<(u32, Self::Version), DeliveryError>> + Send;

    /// How many of its units can serve, if it tells.
    fn ready(&self, version: &Self::Version) -> impl Future<Output = Result<Option<u32>, DeliveryError>> + Send;

    /// It must change nothing if the workload has another version by now.
    fn scale(
        &self,
        change: Change,
        version: Self::Version,
    ) -> impl Future<Output = Result<Scaled, DeliveryError>> + Send;
}

pub struct Change<'a> {
    pub target: &'a str,
    pub from: u32,
    pub to: u32,
    /// That of the decision.
    pub reason: &'a str,
}

pub enum Scaled {
    Done,
    Conflict,
}
