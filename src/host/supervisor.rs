//! Watches the tasks and threads that the host cannot do without. If one is lost the host stops, so that whatever
//! started it starts it again, instead of serving as if all were well.

use std::io;
use std::thread::Builder;

use tokio::sync::watch;

#[derive(Clone, Default)]
pub struct Supervisor(watch::Sender<Option<&'static str>>);

/// Reports its thread if it is dropped by a panic.
struct Guard(Supervisor, &'static str);

impl Drop for Guard {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.report(self.1);
        }
    }
}

impl Supervisor {
    /// Runs a task that should never end.
    pub fn task(&self, name: &'static str, task: impl Future<Output = ()> + Send + 'static) {
        let (supervisor, running) = (self.clone(), tokio::spawn(task));
        tokio::spawn(async move {
            let _ = running.await;
            supervisor.report(name);
        });
    }

    /// Runs a thread that may end, but not by a panic. It has the stack that scripts need.
    pub fn thread(&self, name: &'static str, run: impl FnOnce() + Send + 'static) -> io::Result<()> {
        self.spawn(Builder::new().stack_size(crate::expr::STACK_SIZE), name, run)
    }

    /// The same for one that runs no script.
    pub fn light_thread(&self, name: &'static str, run: impl FnOnce() + Send + 'static) -> io::Result<()> {
        self.spawn(Builder::new(), name, run)
    }

    fn spawn(&self, builder: Builder, name: &'static str, run: impl FnOnce() + Send + 'static) -> io::Result<()> {
        let guard = Guard(self.clone(), name);
        let guarded = move || {
            let _guard = guard;
            run();
        };
        builder.name(name.into()).spawn(guarded)?;
        Ok(())
    }

    pub fn report(&self, name: &'static str) {
        self.0.send_modify(|lost| *lost = lost.or(Some(name)));
    }

    /// The name of the first that was lost.
    pub async fn lost(&self) -> &'static str {
        self.0.subscribe().wait_for(Option::is_some).await.ok().and_then(|lost| *lost).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_task_or_a_thread_that_panics_is_reported_and_a_thread_that_ends_is_not() {
        let supervisor = Supervisor::default();
        supervisor.task("sources", async { panic!("on purpose") });
        assert_eq!(supervisor.lost().await, "sources");

        let supervisor = Supervisor::default();
        let (ended, wait) = std::sync::mpsc::channel::<()>();
        supervisor.thread("removed stream", move || drop(ended)).unwrap();
        assert!(wait.recv().is_err());
        supervisor.thread("store", || panic!("on purpose")).unwrap();
        assert_eq!(supervisor.lost().await, "store");
    }
}
