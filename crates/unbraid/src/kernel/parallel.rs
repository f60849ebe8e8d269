//! Threads. Work is cut into jobs by its size alone and results come back in job order, so the
//! bits never depend on how many threads ran.

use std::any::Any;
use std::cell::Cell;
use std::mem::transmute;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError, RwLock};
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder, Yield};

/// About what it costs to sleep and be woken, so a shorter wait is better spent awake.
const WAKING: Duration = Duration::from_micros(200);

static CORES: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));

/// The helper threads, with the process that started them.
static POOL: Mutex<Option<(u32, Arc<ThreadPool>)>> = Mutex::new(None);

thread_local!(static LIMIT: Cell<Option<usize>> = const { Cell::new(None) });

/// Runs `work` with at most this many threads; `None` means one for each core.
pub fn with_threads<R>(threads: Option<usize>, work: impl FnOnce() -> R) -> R {
    struct Restore(Option<usize>);
    impl Drop for Restore {
        fn drop(&mut self) {
            LIMIT.set(self.0);
        }
    }
    let _restore = Restore(LIMIT.replace(threads));
    work()
}

/// How many threads work started here may use.
pub fn threads() -> usize {
    LIMIT.get().map_or(*CORES, |limit| limit.clamp(1, *CORES))
}

fn pool() -> Option<Arc<ThreadPool>> {
    let process = std::process::id();
    let mut slot = locked(&POOL);
    if slot.as_ref().is_none_or(|(owner, _)| *owner != process) {
        let pool = ThreadPoolBuilder::new().num_threads(*CORES - 1).build().ok()?;
        // A forked child inherits the pool without its threads; dropping it could wait on them.
        std::mem::forget(slot.replace((process, Arc::new(pool))));
    }
    slot.as_ref().map(|(_, pool)| pool.clone())
}

/// Runs `job` on every item and returns the results in order.
///
/// The calling thread works too, so it keeps seeing progress and signals. A parallel call
/// inside a job runs on that job's thread alone.
pub fn map<I: Send, R: Send>(
    items: impl IntoIterator<Item = I>,
    job: impl Fn(I) -> R + Sync,
) -> Vec<R> {
    map_with(items, || (), |(), item| job(item))
}

/// Like [`map`], with scratch space that each thread makes once.
pub fn map_with<I: Send, W, R: Send>(
    items: impl IntoIterator<Item = I>,
    scratch: impl Fn() -> W + Sync,
    job: impl Fn(&mut W, I) -> R + Sync,
) -> Vec<R> {
    let items: Vec<I> = items.into_iter().collect();
    let mut results: Vec<Option<R>> = items.iter().map(|_| None).collect();
    let helpers = threads().min(items.len()).saturating_sub(1);
    let queue = Mutex::new(items.into_iter().zip(&mut results));
    share(helpers, &|helping| {
        let mut space = None;
        // Working from opposite ends, threads meet the same items, still in their caches, when a
        // loop comes round again.
        let next = || if helping { locked(&queue).next_back() } else { locked(&queue).next() };
        while let Some((item, result)) = next() {
            *result = Some(job(space.get_or_insert_with(&scratch), item));
        }
    });
    drop(queue);
    results.into_iter().flatten().collect()
}

/// Scratch space that each thread keeps from one [`map`] to the next, and so finds in its cache.
pub(crate) struct PerThread<W>(Vec<Mutex<W>>);

impl<W: Default> PerThread<W> {
    pub fn new() -> Self {
        Self((0..*CORES).map(|_| Mutex::default()).collect())
    }

    pub fn own(&self) -> MutexGuard<'_, W> {
        locked(&self.0[rayon::current_thread_index().map_or(0, |helper| helper + 1) % self.0.len()])
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Work that helpers may join while it lasts, and the panic of any that failed.
struct Offer {
    work: RwLock<Option<&'static (dyn Fn(bool) + Sync)>>,
    failure: Mutex<Option<Box<dyn Any + Send>>>,
}

/// Withdraws an offer when dropped, once the helpers that joined it have left.
struct Withdrawal<'a>(&'a Offer);

impl Drop for Withdrawal<'_> {
    fn drop(&mut self) {
        wait_awake(|| self.0.work.try_write().is_ok());
        *self.0.work.write().unwrap_or_else(PoisonError::into_inner) = None;
    }
}

/// Runs `work` here and on up to `helpers` other threads, telling it which it is on. A helper that
/// has not woken by the time that this thread is done is not waited for, so a short job costs little.
#[allow(unsafe_code, reason = "a scope would wait for every helper to wake")]
fn share(helpers: usize, work: &(dyn Fn(bool) + Sync)) {
    let Some(pool) = (helpers > 0).then(pool).flatten() else {
        return work(false);
    };
    // SAFETY: helpers call it only while they hold the offer's read lock, and the withdrawal takes
    // it out under the write lock before this function returns or unwinds.
    let lasting =
        unsafe { transmute::<&(dyn Fn(bool) + Sync), &'static (dyn Fn(bool) + Sync)>(work) };
    let offer = Arc::new(Offer { work: RwLock::new(Some(lasting)), failure: Mutex::default() });
    let withdrawal = Withdrawal(&offer);
    for offer in std::iter::repeat_n(offer.clone(), helpers) {
        pool.spawn(move || help(&offer));
    }
    with_threads(Some(1), || work(false));
    drop(withdrawal);
    if let Some(failure) = locked(&offer.failure).take() {
        resume_unwind(failure);
    }
}

fn help(offer: &Offer) {
    let open = offer.work.read().unwrap_or_else(PoisonError::into_inner);
    if let Some(work) = *open {
        let outcome = catch_unwind(AssertUnwindSafe(|| with_threads(Some(1), || work(true))));
        if let Err(failure) = outcome {
            *locked(&offer.failure) = Some(failure);
        }
    }
    drop(open);
    // More work often follows at once.
    rayon::spawn(|| wait_awake(|| rayon::yield_now() == Some(Yield::Executed)));
}

/// Waits until `done`, or until sleeping would have been cheaper.
fn wait_awake(done: impl Fn() -> bool) {
    let start = Instant::now();
    while !done() && start.elapsed() < WAKING {
        // The thread that is waited for may be on this same core.
        std::thread::yield_now();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_keep_their_order_when_nested() {
        let sums = map(0..50_usize, |n| map(0..=n, |k| k).into_iter().sum::<usize>());
        assert_eq!(sums, (0..50).map(|n| n * (n + 1) / 2).collect::<Vec<_>>());
    }

    #[test]
    fn a_panic_on_any_thread_reaches_the_caller_and_spares_the_pool() {
        for failing in [0, 7] {
            let job = |item: usize| {
                std::thread::sleep(Duration::from_millis(2));
                assert_ne!(item, failing);
            };
            assert!(catch_unwind(|| map(0..8, job)).is_err());
        }
        assert_eq!(map(0..8, |item| item), Vec::from_iter(0..8));
    }

    #[test]
    fn a_limit_of_one_stays_on_the_calling_thread() {
        let used = with_threads(Some(1), || map(0..64, |_| std::thread::current().id()));
        assert!(used.iter().all(|&id| id == std::thread::current().id()));
    }
}
