//! What the host's tasks and threads share: above all the node, behind a lock that is never held across I/O.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::task::Poll;

use tokio::sync::{Notify, oneshot, watch};

use super::clock;
use super::kubernetes::Cluster;
use super::left_out::LeftOut;
use super::store::History;
use super::streams::Streams;
use super::supervisor::Supervisor;
use super::telemetry::Telemetry;
use crate::admission::TicketState;
use crate::node::{Action, Address, Loaded, Node, Receipt, Rejection, Signals, TicketName};
use crate::time::{Duration, Time};

/// A term can end, and a write can come to count as hung, with nobody to say so.
const LOOK_AGAIN: Duration = Duration::millis(250);
const LONGEST_REST: Duration = Duration::seconds(1);

#[derive(Clone)]
pub struct Host(Arc<Shared>);

pub struct Shared {
    locked: Mutex<Locked>,
    pub streams: Streams,
    pub history: History,
    pub cluster: Cluster,
    pub telemetry: Arc<Telemetry>,
    pub supervisor: Supervisor,
    pub left_out: LeftOut,
    /// Wakes the drivers that wait for that part of the node's [`Signals`].
    pub progress: watch::Sender<()>,
    /// Why the files beside the database are not up to date, as of the last transaction.
    pub unwritten_files: watch::Sender<Option<String>>,
    store: mpsc::SyncSender<()>,
    timer: Notify,
}

struct Locked {
    node: Node,
    /// As they last were.
    signals: Signals,
    /// When the timer will wake by itself.
    timer_at: Time,
    /// The clients that wait for a slot.
    clients: foldhash::HashMap<TicketName, Vec<oneshot::Sender<()>>>,
    couriers: BTreeMap<Address, watch::Sender<()>>,
}

impl std::ops::Deref for Host {
    type Target = Shared;
    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl Host {
    /// Also gives what wakes the thread that writes to the disk.
    pub fn new(
        node: Node,
        streams: Streams,
        history: History,
        telemetry: Arc<Telemetry>,
    ) -> (Host, mpsc::Receiver<()>) {
        let (store, wakeups) = mpsc::sync_channel(1);
        let shared = Shared {
            locked: Mutex::new(Locked {
                node,
                signals: Signals::default(),
                timer_at: Time::MIN,
                clients: Default::default(),
                couriers: BTreeMap::new(),
            }),
            streams,
            history,
            cluster: Cluster::default(),
            telemetry,
            supervisor: Supervisor::default(),
            left_out: LeftOut::default(),
            progress: watch::Sender::default(),
            unwritten_files: watch::Sender::default(),
            store,
            timer: Notify::new(),
        };
        (Host(Arc::new(shared)), wakeups)
    }

    pub fn loaded(&self) -> Arc<Loaded> {
        self.streams.loaded.borrow().clone()
    }

    fn lock(&self) -> MutexGuard<'_, Locked> {
        if self.locked.is_poisoned() {
            self.supervisor.report("node");
        }
        self.locked.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Does something with the node at the present time, and sees to all that comes of it.
    pub fn with_node<T>(&self, act: impl FnOnce(&mut Node) -> T) -> T {
        self.act(&mut self.lock(), act)
    }

    /// Resolves when a waiting ticket is granted or gone, at once if it already is.
    pub fn watch_ticket(&self, name: &TicketName) -> oneshot::Receiver<()> {
        let (mut locked, (sender, changed)) = (self.lock(), oneshot::channel());
        if locked.node.desk().ticket(&name.pool, &name.job).is_some_and(|ticket| ticket.state == TicketState::Waiting) {
            let clients = locked.clients.entry(name.clone()).or_default();
            clients.retain(|client| !client.is_closed());
            clients.push(sender);
        }
        changed
    }

    /// Changes when more messages may leave for an address.
    pub fn watch_address(&self, address: &Address) -> watch::Receiver<()> {
        self.lock().couriers.entry(address.clone()).or_default().subscribe()
    }

    pub fn unwatch_address(&self, address: &Address) {
        self.lock().couriers.remove(address);
    }

    /// With the lock held, so that the streams get everything in the order in which it happened.
    fn act<T>(&self, locked: &mut Locked, act: impl FnOnce(&mut Node) -> T) -> T {
        locked.node.advance(clock::read());
        clock::set_origin(locked.node.origin());
        let result = act(&mut locked.node);
        for action in locked.node.take_actions() {
            match action {
                Action::Send(stream, command) => self.streams.send(stream, command),
                Action::Load(load) => self.streams.load(&load),
                Action::WakeClient(name) => {
                    locked.clients.remove(&name);
                }
            }
        }
        self.wake_drivers(locked);
        result
    }

    fn wake_drivers(&self, locked: &mut Locked) {
        let signals = locked.node.signals();
        let before = std::mem::replace(&mut locked.signals, signals);
        if signals.has_transaction {
            let _ = self.store.try_send(());
        }
        if signals.progress != before.progress {
            self.progress.send_replace(());
        }
        if signals.deliveries != before.deliveries {
            for address in locked.node.take_addresses_with_news() {
                if let Some(courier) = locked.couriers.get(&address) {
                    courier.send_replace(());
                }
            }
        }
        if signals.next_tick < locked.timer_at {
            locked.timer_at = Time::MIN;
            self.timer.notify_one();
        }
    }

    /// Resolves once what a request changed is safe, or cannot be made so.
    pub async fn redeem(&self, mut receipt: Receipt) -> Result<(), Rejection> {
        let mut progress = self.progress.subscribe();
        loop {
            if let Poll::Ready(outcome) = self.with_node(|node| node.redeem(&mut receipt)) {
                return outcome;
            }
            let _ = tokio::time::timeout(LOOK_AGAIN.into(), progress.changed()).await;
        }
    }

    /// Brings the history up to date for a reader. With a disk that is slow or full, that goes on without.
    pub async fn store_all_ticks(&self) {
        let _ = tokio::time::timeout(LONGEST_REST.into(), self.redeem(self.with_node(Node::store_all_ticks))).await;
    }

    /// Lets the node end leases and move horizons when their time comes.
    pub async fn keep_time(self) {
        loop {
            let rest = {
                let mut locked = self.lock();
                locked.timer_at = Time::MIN;
                self.act(&mut locked, Node::tick);
                let now = locked.node.now();
                locked.timer_at = locked.signals.next_tick.min(now + LONGEST_REST);
                locked.timer_at - now
            };
            let _ = tokio::time::timeout(rest.into(), self.timer.notified()).await;
        }
    }
}
