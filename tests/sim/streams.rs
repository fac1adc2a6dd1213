//! A process's workers. Each has an inbox and runs at its own pace, as a thread would.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use trimtab::metrics::Name;
use trimtab::node::{Command, Commit, Load, Loaded, Worker};
use trimtab::time::Duration;

enum Request {
    Command(Command),
    Release(Arc<Load>),
    Load(Arc<Load>),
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

    pub fn load(&mut self, load: &Arc<Load>) {
        let before = std::mem::replace(&mut self.loaded, load.reload.next.clone());
        self.threads.retain(|name, _| before.routes.streams.contains(name));
        for name in &self.loaded.routes.streams {
            self.threads.entry(name.clone()).or_default();
        }
        for thread in self.threads.values_mut() {
            thread.inbox.extend([Request::Release(load.clone()), Request::Load(load.clone())]);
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
                (Request::Release(load), Some(worker)) => worker.release(&load),
                (Request::Release(_), None) => {}
                (Request::Load(load), _) if !load.reload.is_ready_for(name) => {
                    self.inbox.push_front(Request::Load(load));
                    return false;
                }
                (Request::Load(load), Some(worker)) => {
                    worker.set_standby(!may_act);
                    self.commit = Some(worker.reload(uptime, &load));
                }
                (Request::Load(load), None) => {
                    let (worker, commit) = Worker::start(uptime, name.clone(), &load);
                    self.worker = Some(worker);
                    self.commit = Some(commit);
                }
            }
        }
        false
    }
}
