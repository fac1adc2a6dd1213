//! The way into each stream: the routes, the inboxes and their bounds.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, mpsc};
use std::time::Instant;

use tokio::sync::{oneshot, watch};

use super::board::Board;
use super::crew::Bell;
use super::telemetry::Telemetry;
use crate::engine::{LastFetch, Snapshot, Stream};
use crate::formats::exposition::Batch;
use crate::metrics::{Name, OrderedSet, Sample};
use crate::node::{Command, Intake, Load, Loaded};
use crate::policy::Kind;
use crate::readings::Fetched;

/// Samples that may wait for a stream. More are dropped, so that no sender waits for the slowest stream.
const QUEUE: usize = Batch::MOST;
/// What a batch counts as besides its samples.
const BATCH_WEIGHT: usize = 10;

pub enum Request {
    Command(Command),
    Load(Arc<Load>),
    /// It runs in the stream's turn, so it should copy what it needs and no more.
    Look(Box<dyn FnOnce(&Stream) + Send>),
}

impl Request {
    pub fn weight(&self) -> usize {
        let Request::Command(Command::Take(intake)) = self else { return 0 };
        intake.sample_count().map_or(0, |count| count + BATCH_WEIGHT)
    }
}

/// The sending end of a stream. The stream ends when this is dropped.
pub struct Inbox {
    pub requests: mpsc::Sender<(Instant, Request)>,
    pub appetite: Arc<Appetite>,
    /// It is dropped last, so that the turn which that brings finds the channel closed.
    pub bell: Bell,
}

/// What senders need to know of a stream.
#[derive(Default)]
pub struct Appetite {
    /// The weight of the requests that wait.
    pub queued: AtomicUsize,
    /// Whether it has to hear of every page.
    pub awaits_pages: AtomicBool,
}

impl Inbox {
    fn queued(&self) -> usize {
        self.appetite.queued.load(Ordering::Relaxed)
    }

    fn awaits_pages(&self) -> bool {
        self.appetite.awaits_pages.load(Ordering::Relaxed)
    }

    fn send(&self, request: Request) {
        self.appetite.queued.fetch_add(request.weight(), Ordering::Relaxed);
        let _ = self.requests.send((Instant::now(), request));
        self.bell.ring();
    }

    fn look<T: Send + 'static>(&self, look: impl FnOnce(&Stream) -> T + Send + 'static) -> oneshot::Receiver<T> {
        let (reply, answer) = oneshot::channel();
        self.send(Request::Look(Box::new(|stream| {
            if !reply.is_closed() {
                let _ = reply.send(look(stream));
            }
        })));
        answer
    }
}

struct Wiring {
    loaded: Arc<Loaded>,
    /// In the order of the routes.
    inboxes: Vec<Inbox>,
    /// Of drivers that wait for the next load.
    spare: BTreeMap<Name, Inbox>,
}

pub struct Streams {
    wiring: RwLock<Wiring>,
    pub loaded: watch::Sender<Arc<Loaded>>,
    pub board: Board,
    telemetry: Arc<Telemetry>,
}

impl Streams {
    /// Nothing is routed before the first load.
    pub fn new(loaded: Arc<Loaded>, telemetry: Arc<Telemetry>) -> Streams {
        let wiring = Wiring { loaded: loaded.clone(), inboxes: Vec::new(), spare: BTreeMap::new() };
        Streams { wiring: RwLock::new(wiring), loaded: watch::Sender::new(loaded), board: Board::default(), telemetry }
    }

    fn wiring(&self) -> RwLockReadGuard<'_, Wiring> {
        self.wiring.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// Starts the drivers of the streams that a set adds.
    pub fn reserve(&self, next: &Loaded, start: impl Fn(&Name) -> Inbox) {
        let running: OrderedSet<Name> = {
            let wiring = self.wiring();
            wiring.loaded.routes.streams.iter().take(wiring.inboxes.len()).cloned().collect()
        };
        let added = next.routes.streams.iter().filter(|name| !running.contains(*name));
        let spare = added.map(|name| (name.clone(), start(name))).collect();
        self.wiring.write().unwrap_or_else(PoisonError::into_inner).spare = spare;
    }

    /// Swaps policies and routes in one step, as far as any sample can tell.
    pub fn load(&self, load: &Arc<Load>) {
        let wiring = &mut *self.wiring.write().unwrap_or_else(PoisonError::into_inner);
        let next = load.reload.next.clone();
        let mut inboxes = std::mem::take(&mut wiring.spare);
        inboxes.extend(wiring.loaded.routes.streams.iter().cloned().zip(wiring.inboxes.drain(..)));
        for inbox in inboxes.values() {
            inbox.send(Request::Load(load.clone()));
        }
        wiring.inboxes = next.routes.streams.iter().filter_map(|name| inboxes.remove(name)).collect();
        for ended in inboxes.keys() {
            self.telemetry.forget_stream(ended);
        }
        wiring.loaded = next.clone();
        self.loaded.send_replace(next);
    }

    pub fn send(&self, stream: usize, command: Command) {
        self.offer(&self.wiring(), stream, command);
    }

    pub fn push(&self, samples: Vec<Sample>) {
        let wiring = self.wiring();
        for (stream, share) in wiring.loaded.routes.split(samples).into_iter().enumerate() {
            if !share.is_empty() {
                self.offer(&wiring, stream, Command::Take(Intake::Samples(share)));
            }
        }
    }

    pub fn fetched(&self, fetched: Fetched, last: &LastFetch) {
        let wiring = self.wiring();
        let awaits_pages = |stream: usize| wiring.inboxes.get(stream).is_some_and(Inbox::awaits_pages);
        for (stream, share) in wiring.loaded.routes.split_fetched(fetched, last, awaits_pages) {
            self.offer(&wiring, stream, Command::Take(Intake::Fetched(share)));
        }
    }

    /// To the stream of a policy, if there is such a policy.
    pub fn send_to(&self, kind: Kind, name: &str, intake: Intake) {
        let wiring = self.wiring();
        if let Some(stream) = wiring.loaded.stream_of(kind, name) {
            self.offer(&wiring, stream, Command::Take(intake));
        }
    }

    /// Queues a command. A stream that has too many samples waiting is only told what it has lost.
    fn offer(&self, wiring: &Wiring, stream: usize, command: Command) {
        let Some(inbox) = wiring.inboxes.get(stream) else { return };
        let dropped = match &command {
            Command::Take(intake) if inbox.queued() >= QUEUE => {
                // An answer without samples ends series, and may not be repeated.
                intake.sample_count().filter(|&count| count > 0).map(|count| (count as u64, intake.lost()))
            }
            Command::Take(_) | Command::Obey(..) => None,
        };
        let Some((count, lost)) = dropped else { return inbox.send(Request::Command(command)) };
        self.telemetry.queue_dropped.with_label_values(&[&*wiring.loaded.routes.streams[stream]]).inc_by(count);
        self.telemetry.queue_full.fetch_add(count, Ordering::Relaxed);
        inbox.send(Request::Command(Command::Take(lost)));
    }

    /// The last state of every stream. It waits for none.
    pub fn snapshot(&self) -> Snapshot {
        self.board.all(|| self.loaded.borrow().clone())
    }

    pub fn measure_queues(&self) {
        let Wiring { loaded, inboxes, .. } = &*self.wiring();
        for (name, inbox) in loaded.routes.streams.iter().zip(inboxes) {
            self.telemetry.queued.with_label_values(&[&**name]).set(inbox.queued() as i64);
        }
    }

    /// Looks at a stream between two ticks, once it has taken all that was sent before. None if it has ended.
    pub async fn look<T: Send + 'static>(
        &self,
        stream: &str,
        look: impl FnOnce(&Stream) -> T + Send + 'static,
    ) -> Option<T> {
        let answer = {
            let Wiring { loaded, inboxes, .. } = &*self.wiring();
            inboxes.get(loaded.routes.streams.binary_search_by(|name| (**name).cmp(stream)).ok()?)?.look(look)
        };
        answer.await.ok()
    }
}
