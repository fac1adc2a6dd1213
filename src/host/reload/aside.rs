//! Where the work of a load is done.

use std::thread;

use crate::expr::STACK_SIZE;

/// Runs work on a thread that ends with it, if one can be had. Memory that one thread has allocated and another has
/// freed goes back to the system only when the first allocates again or ends, and a set is freed long after its load.
pub fn aside<T: Send>(work: impl Fn() -> T + Sync) -> T {
    let on_a_thread = || {
        thread::scope(|scope| {
            match thread::Builder::new().name("load".into()).stack_size(STACK_SIZE).spawn_scoped(scope, &work) {
                Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
                Err(_) => work(),
            }
        })
    };
    tokio::task::block_in_place(on_a_thread)
}
