//! What a kind of workload has to offer.

use crate::node::DeliveryError;

pub trait Scalable: Send + Sync {
    /// Tells whether anyone has changed the workload since it was read.
    type Version: Send;

    fn size(&self) -> impl Future<Output = Result<(u32, Self::Version), DeliveryError>> + Send;

    /// It must change nothing if the workload has another version by now.
    fn scale(&self, to: u32, version: Self::Version) -> impl Future<Output = Result<Scaled, DeliveryError>> + Send;
}

pub enum Scaled {
    Done,
    Conflict,
}
