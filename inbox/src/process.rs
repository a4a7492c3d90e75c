//! Surviving `fork`. A child has none of its parent's threads, and must not share its connections.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering};
use std::sync::{
    Arc, Mutex, MutexGuard, Once, OnceLock, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard,
    Weak,
};

use tokio::runtime::{Builder, Runtime};

/// How many forks lie between the first process and this one.
static GENERATION: AtomicU64 = AtomicU64::new(0);
static FORK_GATE: RwLock<()> = RwLock::new(());
static CLOSED_ON_FORK: Mutex<Vec<Weak<dyn CloseOnFork>>> = Mutex::new(Vec::new());

thread_local! {
    static FORKING: RefCell<Option<RwLockWriteGuard<'static, ()>>> = const { RefCell::new(None) };
}

/// A value that each process makes for itself on first use. A child leaks its parent's, because
/// dropping it would wait for threads that are gone, or close sockets that the parent still uses.
pub struct PerProcess<T>(AtomicPtr<(u64, OnceLock<T>)>, PhantomData<Arc<T>>);

impl<T> PerProcess<T> {
    /// Makes an empty cell.
    pub const fn new() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()), PhantomData)
    }

    /// This process's value. Of threads that race, only one makes it.
    pub fn get(&self, make: impl FnOnce() -> T) -> &T {
        loop {
            let current = self.0.load(Ordering::Acquire);
            let generation = GENERATION.load(Ordering::Relaxed);
            // SAFETY: a published pointer is freed only by `drop`, which has `self` to itself.
            let published = unsafe { current.as_ref() };
            if let Some((_, value)) = published.filter(|(own, _)| *own == generation) {
                return value.get_or_init(make);
            }
            watch_forks();
            let made = Box::into_raw(Box::new((generation, OnceLock::new())));
            if self.0.compare_exchange(current, made, Ordering::AcqRel, Ordering::Acquire).is_err()
            {
                // SAFETY: it came from `Box::into_raw` above, and was never published.
                drop(unsafe { Box::from_raw(made) });
            }
        }
    }
}

impl<T> Default for PerProcess<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Drop for PerProcess<T> {
    fn drop(&mut self) {
        let current = *self.0.get_mut();
        // SAFETY: the pointer is null or came from `Box::into_raw`, and no borrow outlives `self`.
        unsafe {
            if current.as_ref().is_some_and(|(own, _)| *own == GENERATION.load(Ordering::Relaxed)) {
                drop(Box::from_raw(current));
            }
        }
    }
}

/// The thread that runs timers, lookups and callbacks.
pub(crate) fn runtime() -> &'static Runtime {
    static RUNTIME: PerProcess<Runtime> = PerProcess::new();
    RUNTIME.get(|| {
        let runtime = Builder::new_multi_thread()
            .worker_threads(1)
            .thread_name("paidhook")
            .on_thread_start(leave_signals_to_the_host)
            .enable_all()
            .build();
        runtime.expect("the system can start a thread")
    })
}

/// Keeps the host's signal handlers off this thread, and a closed socket from killing the process.
pub(crate) fn leave_signals_to_the_host() {
    #[cfg(unix)]
    // SAFETY: the set is initialised by `sigfillset` before it is read.
    unsafe {
        let mut signals = std::mem::MaybeUninit::uninit();
        libc::sigfillset(signals.as_mut_ptr());
        for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL] {
            libc::sigdelset(signals.as_mut_ptr(), fault);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, signals.as_ptr(), std::ptr::null_mut());
    }
}

/// Something that may not be open while the process forks. A child that inherits an open SQLite
/// connection believes that it holds the parent's locks, and its commits can be lost.
pub(crate) trait CloseOnFork: Send + Sync {
    fn close(&self);
}

/// Keeps the process from forking. Hold it whenever a [`CloseOnFork`] is used.
pub(crate) fn hold_forks() -> RwLockReadGuard<'static, ()> {
    FORK_GATE.read().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn close_on_fork(what: Weak<dyn CloseOnFork>) {
    let _no_fork = hold_forks();
    let mut all = lock(&CLOSED_ON_FORK);
    all.retain(|other| other.strong_count() > 0);
    all.push(what);
}

/// Locks even after a panic, which is caught and reported where it happens.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Randomness from the system, which a forked child does not repeat.
pub(crate) fn random() -> u128 {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    u128::from_ne_bytes(bytes)
}

fn watch_forks() {
    static WATCHING: Once = Once::new();
    #[cfg(unix)]
    // SAFETY: the handlers are plain functions that do not unwind.
    WATCHING.call_once(|| unsafe {
        libc::pthread_atfork(Some(before_fork), Some(after_fork), Some(after_fork_in_child));
    });
}

extern "C" fn before_fork() {
    let gate = FORK_GATE.write().unwrap_or_else(PoisonError::into_inner);
    lock(&CLOSED_ON_FORK).iter().filter_map(Weak::upgrade).for_each(|open| open.close());
    FORKING.set(Some(gate));
}

extern "C" fn after_fork() {
    FORKING.take();
}

extern "C" fn after_fork_in_child() {
    GENERATION.fetch_add(1, Ordering::Relaxed);
    after_fork();
}
