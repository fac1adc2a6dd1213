use std::process::ExitCode;

/// Unlike the system's, it hands memory back after a burst such as a reload.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // A host sleeps between ticks, and would keep what a tick freed until the next one.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 0);
    // The size of the main thread's stack is not ours to choose.
    let command = std::thread::Builder::new().stack_size(trimtab::expr::STACK_SIZE).spawn(trimtab::cli::main);
    command.ok().and_then(|thread| thread.join().ok()).unwrap_or(ExitCode::FAILURE)
}
