use std::process::ExitCode;

/// Unlike the system's, it hands memory back after a burst such as a reload.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // The size of the main thread's stack is not ours to choose.
    let command = std::thread::Builder::new().stack_size(trimtab::expr::STACK_SIZE).spawn(trimtab::cli::main);
    command.ok().and_then(|thread| thread.join().ok()).unwrap_or(ExitCode::FAILURE)
}
