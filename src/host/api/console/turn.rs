//! Keeps the console from slowing the host.

use tokio::sync::Semaphore;

/// Views are worked out one at a time, so that many open pages take one core at most, and no turn from the API.
pub async fn in_turn<T>(work: impl FnOnce() -> T) -> T {
    static TURN: Semaphore = Semaphore::const_new(1);
    let _turn = TURN.acquire().await;
    tokio::task::block_in_place(work)
}
