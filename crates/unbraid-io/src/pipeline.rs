//! Work on all threads between a reader and a writer that must each go in order.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use unbraid::kernel::parallel;

/// Most turns at a lock end within this time, which is sooner than a sleeping thread would wake.
const PATIENCE: Duration = Duration::from_micros(100);

/// Takes jobs from `next`, does their `work` on all threads, and gives the results to `done` in
/// order, up to the first error. `expected` guesses the number of jobs.
///
/// Each job has a buffer through all three steps. It stays with one thread as a rule, and is used
/// again, so what is read or written is in that thread's cache and costs no fresh memory.
pub fn run<B: Default + Send, J, R: Send>(
    expected: usize,
    next: impl FnMut(&mut B) -> io::Result<Option<J>> + Send,
    work: impl Fn(J, &mut B) -> io::Result<R> + Sync,
    done: impl FnMut(R, &mut B) -> io::Result<()> + Send,
) -> io::Result<()> {
    let intake = Mutex::new((0_usize, Some(next)));
    let outlet =
        Mutex::new(Outlet { done, due: 0, early: BTreeMap::new(), spare: vec![], status: Ok(()) });
    parallel::map(0..expected.clamp(1, parallel::threads()), |_| {
        let mut buffer = B::default();
        loop {
            let (index, job) = {
                let (count, next) = &mut *turn(&intake);
                let job = next.as_mut().and_then(|next| next(&mut buffer).transpose());
                next.take_if(|_| !matches!(job, Some(Ok(_))));
                (std::mem::replace(count, *count + 1), job)
            };
            let Some(job) = job else { return };
            let result = job.and_then(|job| work(job, &mut buffer));
            let Some(spare) = turn(&outlet).deliver(index, result, buffer) else { return };
            buffer = spare;
        }
    });
    std::mem::replace(&mut turn(&outlet).status, Ok(()))
}

/// Encodes each part into an empty buffer, on all threads, and writes them in order.
pub fn write_in_order<P>(
    mut parts: impl Iterator<Item = P> + Send,
    encode: impl Fn(P, &mut Vec<u8>) -> io::Result<()> + Sync,
    out: &mut (impl Write + Send),
) -> io::Result<()> {
    let work = |part, bytes: &mut Vec<u8>| {
        bytes.clear();
        encode(part, bytes)
    };
    run(parts.size_hint().0, |_| Ok(parts.next()), work, |(), bytes| out.write_all(bytes))
}

struct Outlet<B, R, F> {
    done: F,
    /// The job whose result comes next.
    due: usize,
    early: BTreeMap<usize, (io::Result<R>, B)>,
    spare: Vec<B>,
    status: io::Result<()>,
}

impl<B: Default, R, F: FnMut(R, &mut B) -> io::Result<()>> Outlet<B, R, F> {
    /// Passes on every result that is due. Returns a free buffer, unless a job has failed.
    fn deliver(&mut self, index: usize, result: io::Result<R>, buffer: B) -> Option<B> {
        self.early.insert(index, (result, buffer));
        while self.status.is_ok()
            && let Some((result, mut buffer)) = self.early.remove(&self.due)
        {
            self.status = result.and_then(|result| (self.done)(result, &mut buffer));
            self.spare.push(buffer);
            self.due += 1;
        }
        self.status.is_ok().then(|| self.spare.pop().unwrap_or_default())
    }
}

fn turn<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    let start = Instant::now();
    while start.elapsed() < PATIENCE {
        if let Ok(guard) = shared.try_lock() {
            return guard;
        }
        std::hint::spin_loop();
    }
    shared.lock().expect("another thread has panicked")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::ensure;

    #[test]
    fn keeps_the_order_up_to_the_first_error() {
        let encode = |part: u8, bytes: &mut Vec<u8>| {
            // Every third job is slow, so that later ones overtake it.
            std::thread::sleep(Duration::from_micros(300) * u32::from(part.is_multiple_of(3)));
            ensure!(part < 30, "part {part}");
            bytes.push(part);
            Ok(())
        };
        let mut out = Vec::new();
        assert_eq!(write_in_order(0..60, encode, &mut out).unwrap_err().to_string(), "part 30");
        assert_eq!(out, Vec::from_iter(0..30));
    }
}
