//! A process's workers. Each has an inbox and runs at its own pace, as a thread would.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::sync::Arc;

use trimtab::engine::Carried;
use trimtab::metrics::Name;
use trimtab::node::{Command, Commit, Load, Loaded, Worker};
use trimtab::time::Duration;

/// What the receiving streams get, and how many others have yet to release their part.
type Exchange = Rc<RefCell<(Carried, usize)>>;

enum Request {
    Command(Command),
    Release(Arc<Load>, Exchange),
    Load(Arc<Load>, Exchange),
}

#[derive(Default)]
pub struct Thread {
    pub worker: Option<Worker>,
    inbox: VecDeque<Request>,
    /// On its way to the node.
    pub commit: Option<Commit>,
    pub stalled_until: Duration,
}

pub struct Streams {
    pub loaded: Arc<Loaded>,
    pub threads: BTreeMap<Name, Thread>,
}

impl Streams {
    pub fn send(&mut self, stream: usize, command: Command) {
        let thread = self.threads.get_mut(&self.loaded.routes.streams[stream]).unwrap();
        thread.inbox.push_back(Request::Command(command));
    }

    pub fn load(&mut self, load: &Arc<Load>, carried: Carried) {
        let before = std::mem::replace(&mut self.loaded, load.reload.next.clone());
        self.threads.retain(|name, _| before.routes.streams.contains(name));
        for name in &self.loaded.routes.streams {
            self.threads.entry(name.clone()).or_default();
        }
        let exchange = Rc::new(RefCell::new((carried, load.reload.releasing.len())));
        for (name, thread) in &mut self.threads {
            if load.reload.releasing.contains(name) {
                thread.inbox.push_back(Request::Release(load.clone(), exchange.clone()));
            }
            thread.inbox.push_back(Request::Load(load.clone(), exchange.clone()));
        }
    }
}

impl Thread {
    /// Works until it has a commit or has to wait. True if it has nothing left to do but tick.
    pub fn serve(&mut self, name: &Name, uptime: Duration, may_act: bool) -> bool {
        while self.commit.is_none() {
            let Some(request) = self.inbox.pop_front() else { return true };
            match (request, &mut self.worker) {
                (Request::Command(command), worker) => self.commit = worker.as_mut().unwrap().handle(uptime, command),
                (Request::Release(load, exchange), worker) => {
                    let (carried, givers) = &mut *exchange.borrow_mut();
                    carried.add(worker.as_mut().unwrap().release(&load));
                    *givers -= 1;
                }
                (Request::Load(load, exchange), _)
                    if load.reload.receiving.contains(name) && exchange.borrow().1 > 0 =>
                {
                    self.inbox.push_front(Request::Load(load, exchange));
                    return false;
                }
                (Request::Load(load, exchange), Some(worker)) => {
                    let (gathered, nothing) = (&exchange.borrow().0, &Carried::default());
                    worker.set_standby(!may_act);
                    let carried = if load.reload.receiving.contains(name) { gathered } else { nothing };
                    self.commit = Some(worker.reload(uptime, &load, carried));
                }
                (Request::Load(load, exchange), None) => {
                    let (worker, commit) = Worker::start(uptime, name.clone(), &load, &exchange.borrow().0);
                    self.worker = Some(worker);
                    self.commit = Some(commit);
                }
            }
        }
        false
    }
}
