//! The one owner of what providers report. Each change is stored before it is acknowledged.

use std::sync::Arc;

use tokio::sync::Mutex;

use super::store::{Change, Space};
use super::{Host, Loaded, now};
use crate::admission::{Activity, Event};

/// Jobs, sessions and instances together, with those that are over and still remembered.
const MOST_TRACKED: usize = 2_000_000;

pub struct Desk(Mutex<Activity>);

pub enum Refused {
    Full(String),
    Unstored(String),
}

impl Desk {
    pub fn new(activity: Activity) -> Desk {
        Desk(Mutex::new(activity))
    }

    pub async fn report(&self, host: &Host, events: Vec<Event>) -> Result<(), Refused> {
        host.store.health().map_err(Refused::Unstored)?;
        let stored = {
            let mut activity = self.0.lock().await;
            // What is tracked already can always be ended.
            if activity.tracked() + events.iter().filter(|event| !activity.knows(event)).count() > MOST_TRACKED {
                return Err(Refused::Full(format!(
                    "more than {MOST_TRACKED} jobs, sessions and instances would be tracked"
                )));
            }
            let records = events.iter().flat_map(|event| {
                activity.apply(event);
                activity.records_of(event)
            });
            let stored =
                host.store.put(records.map(|(key, record)| Change::set(Space::Activity, &key, &record)).collect());
            host.streams.events(events.into()).await;
            stored
        };
        stored.await.map_err(Refused::Unstored)
    }

    pub async fn sweep(&self, host: &Host) {
        let mut activity = self.0.lock().await;
        let gone: Vec<Change> = activity.sweep(now()).iter().map(|key| Change::delete(Space::Activity, key)).collect();
        if !gone.is_empty() {
            drop(host.store.put(gone));
        }
        host.telemetry.tracked.set(activity.tracked() as i64);
    }

    pub async fn expired(&self) -> u64 {
        self.0.lock().await.expired
    }

    /// Holds events back meanwhile, so that a stream that starts to hear them misses none.
    pub async fn reload(&self, host: &Host, loaded: Arc<Loaded>) -> std::io::Result<()> {
        let mut activity = self.0.lock().await;
        activity.keep_for(loaded.policies.activity_window());
        host.streams.reload(loaded, &activity).await
    }
}
