//! Starting threads and tasks, also where the system may refuse a thread, as under `ulimit -u` or `ulimit -v`.
//!
//! The work is boxed, because the machinery of a thread or a task is otherwise compiled anew for each closure.

use std::any::Any;
use std::cell::Cell;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{Builder, JoinHandle};

use futures_util::FutureExt;

const ADVICE: &str = "Raise the limit on processes (ulimit -u) or memory (ulimit -v)";

static HAS_SPAWNED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static IS_STARTING: Cell<bool> = const { Cell::new(false) };
}

/// Call it before the first thread starts.
pub fn prepare() {
    share_one_arena_if_limited();
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if IS_STARTING.get() {
            let why = panic.payload_as_str().unwrap_or_default();
            let _ = writeln!(io::stderr(), "belay: cannot start a thread ({why}). {ADVICE}.");
            std::process::exit(1);
        }
        report(panic);
    }));
}

/// glibc reserves 64 MB of addresses for each thread's heap, which under `ulimit -v` leaves none for stacks.
fn share_one_arena_if_limited() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if rustix::process::getrlimit(rustix::process::Resource::As).current.is_some() {
        // SAFETY: it only sets a number in the allocator, and no other thread runs yet.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
    }
}

pub fn spawn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> io::Result<JoinHandle<T>> {
    let work: Box<dyn FnOnce() -> T + Send> = Box::new(work);
    HAS_SPAWNED.store(true, Ordering::SeqCst);
    Builder::new().spawn(work).map_err(explained)
}

/// Whether `spawn` has been called in this memory.
#[cfg(target_os = "linux")]
pub fn has_spawned() -> bool {
    HAS_SPAWNED.load(Ordering::SeqCst)
}

pub fn spawn_task<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> tokio::task::JoinHandle<T> {
    tokio::spawn(work.boxed())
}

type AnyResult = Box<dyn Any + Send>;

/// Runs `work` on a thread that may wait. A panic there is a panic here.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let done = run_blocking(Box::new(move || Box::new(work()))).await;
    *done.downcast().unwrap_or_else(|_| unreachable!("the closure above made it"))
}

async fn run_blocking(work: Box<dyn FnOnce() -> AnyResult + Send>) -> AnyResult {
    match tokio::task::spawn_blocking(work).await {
        Ok(done) => done,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // The runtime is shutting down, and is about to drop this task.
        Err(_) => std::future::pending().await,
    }
}

/// The system's own words for a refused thread are only "Resource temporarily unavailable".
pub fn explained(error: io::Error) -> io::Error {
    match error.kind() {
        io::ErrorKind::WouldBlock => io::Error::other(format!("cannot start a thread ({error}). {ADVICE}")),
        _ => error,
    }
}

/// For a library's call that starts a thread, and panics if it cannot. Belay then ends with an error and status 1.
pub fn or_exit<T>(start: impl FnOnce() -> T) -> T {
    IS_STARTING.set(true);
    let started = start();
    IS_STARTING.set(false);
    started
}

/// Runs `work` on this thread and on as many more as can start, up to `most` in all.
pub fn share(most: usize, work: impl Fn() + Sync) {
    std::thread::scope(|scope| {
        for _ in 1..most {
            if Builder::new().spawn_scoped(scope, &work).is_err() {
                break;
            }
        }
        work();
    });
}
