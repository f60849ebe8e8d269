//! Threads. Work is cut into jobs by its size alone and results come back in job order, so the
//! bits never depend on how many threads ran.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder};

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
    let mut slot = POOL.lock().unwrap_or_else(PoisonError::into_inner);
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
    share(helpers, &|| {
        let mut space = None;
        let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
        while let Some((item, result)) = next() {
            *result = Some(job(space.get_or_insert_with(&scratch), item));
        }
    });
    drop(queue);
    results.into_iter().flatten().collect()
}

/// Runs `work` here and on `helpers` other threads at once.
fn share(helpers: usize, work: &(dyn Fn() + Sync)) {
    let Some(pool) = (helpers > 0).then(pool).flatten() else {
        return work();
    };
    let busy = AtomicUsize::new(helpers);
    pool.in_place_scope(|scope| {
        for _ in 0..helpers {
            scope.spawn(|_| {
                with_threads(Some(1), work);
                busy.fetch_sub(1, Ordering::Relaxed);
            });
        }
        with_threads(Some(1), work);
        let finished = Instant::now();
        while busy.load(Ordering::Relaxed) > 0 && finished.elapsed() < WAKING {
            std::hint::spin_loop();
        }
    });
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
    fn a_limit_of_one_stays_on_the_calling_thread() {
        let used = with_threads(Some(1), || map(0..64, |_| std::thread::current().id()));
        assert!(used.iter().all(|&id| id == std::thread::current().id()));
    }
}
